"""Which checkpoint is the latest: the one answer for look-up, `ls`, `prune` and `repair`.

A state file comes first. Then the notes decide. Without either the highest step wins, unless the
files' times show a later run.
"""
import os
import re
from typing import Callable, List, Optional, Sequence

from .._files import paths, storage
from .._log import warn, warn_once
from . import formats, guessing, inventory, leftovers, record, relocation, scan, series, state
from .inventory import Directory
from .record import MISSING, Checkpoint
from .state import State

Say = Callable[..., None]  # Takes a warning, as the logging module does.

CLEARLY_LATER = 600  # Seconds.
_SHORTEST_RESTART = 2  # Seconds.
_STANDS_OUT = 4  # A pause stands out if it is this many times as long as the usual one.
_LONG_ENOUGH_TO_SHOW_AN_ORDER = 6  # Files.
_REREADS = 10
# A single file beside a series that is of the same model.
_COMPANION = re.compile(r"best|last|latest|final|^(model|weights)\.", re.I)
_NUMBERED = re.compile(r"(^|[-_.=]|epoch)[0-9]", re.I)


class SeveralSeries(Exception):
    """No state file says which of them is meant."""


def find(directory: str, wanted: Optional[str] = None) -> Optional[str]:
    """The latest's path. Raises state.Unusable or SeveralSeries if that cannot be known."""
    wanted = None if wanted is None else series.as_typed(wanted, directory)
    named = _by_state_file(directory, warn)
    if named and wanted is None:  # This needs no scan.
        _warn_of_a_newer_keras_file(directory, named)
        return named
    found = scanned(directory)
    if found and found.state_file and found.state_file.problem and found.state_file.latest:
        relocation.load(directory)  # It may name a checkpoint that a person chose, so this raises.
    checkpoints = _of_series_named(found, wanted) if found else []
    if named and formats.locate(named).key in {checkpoint.key for checkpoint in checkpoints}:
        return named
    newest = _without_state_file(directory, checkpoints, warn)
    return os.path.join(directory, newest.name) if newest else None


def scanned(directory: str) -> Optional[Directory]:
    """The directory's contents, or None if it is missing. For Keras, "link/.." follows the link."""
    followed = paths.split(paths.as_the_system_reads(paths.join(directory, "x")))[0]
    if ".." in directory:
        hinted = formats.by_suffix(followed, storage.names(followed))
        if any(not checkpoint.is_tensorflows for checkpoint in hinted):
            directory = followed
    try:
        return inventory.take(directory, recursive=False, tolerant=True).directories[0]
    except storage.MISSING:
        return None


def of_directory(directory: Directory) -> Optional[Checkpoint]:
    """What `find` would return for a directory that has been scanned, or None. It says nothing."""
    def keep_quiet(*arguments: object) -> None:
        pass

    found = directory.state_file
    if found and found.problem and (found.latest or found.data is None):
        return None
    known = {checkpoint.key: checkpoint for checkpoint in directory.checkpoints
             if checkpoint.rank and checkpoint.soundness.may_load}
    if found and found.state and found.latest[0].key in known:
        return known[found.latest[0].key]
    try:
        named = _by_state_file(inventory.stored_path(directory.path), keep_quiet) if found else None
        if named is None:
            checkpoints = _of_series_named(directory, None)
            return _without_state_file(directory.path, checkpoints, keep_quiet)
    except (OSError, state.Unusable, SeveralSeries):
        return None
    meant = formats.locate(named)
    return next((other for other in directory.checkpoints if other.key == meant.key), meant)


def of_series(checkpoints: Sequence[Checkpoint]) -> Optional[Checkpoint]:
    """The latest of a series that is sorted by position. A listed one may be damaged or missing."""
    listed = [checkpoint for checkpoint in checkpoints if checkpoint.rank]
    if listed:
        return max(listed, key=lambda checkpoint: checkpoint.rank)
    return on_disk(checkpoints)


def on_disk(checkpoints: Sequence[Checkpoint]) -> Optional[Checkpoint]:
    """The latest of a series that is sorted by position, going by its files alone."""
    usable = [checkpoint for checkpoint in checkpoints if checkpoint.soundness.may_load]
    noted = {checkpoint.note.time: checkpoint for checkpoint in usable if checkpoint.note}
    if noted:  # A note's time survives a copy, so only the last of those can be the latest.
        last_noted = noted[max(noted)]
        usable = [checkpoint for checkpoint in usable
                  if not checkpoint.note or checkpoint is last_noted]
    if not usable:
        return None
    by_time = sorted(usable, key=lambda checkpoint: checkpoint.time)
    highest, last_written = usable[-1], by_time[-1]
    if last_written.step is None:  # A final save often has no step, as in "model" after "model-9".
        return last_written
    by_time = [checkpoint for checkpoint in by_time if checkpoint.step is not None]
    is_lower = last_written.position < highest.position
    return last_written if is_lower and _shows_a_later_run(by_time) else highest


def _shows_a_later_run(by_time: List[Checkpoint]) -> bool:
    """A run counts upwards, and a restart takes time. A copy goes on evenly, in any order."""
    pairs = list(zip(by_time, by_time[1:]))
    gaps = [later.time - earlier.time for earlier, later in pairs]
    falls = [index for index, (earlier, later) in enumerate(pairs)
             if later.position < earlier.position]
    pause = max(gaps[falls[-1]:])
    is_a_countdown = len(falls) == len(pairs) and min(gaps) > CLEARLY_LATER
    if is_a_countdown and by_time[0].series.is_template:  # The guess has taken the wrong number.
        return True
    gaps.remove(pause)
    if not gaps:
        return pause > CLEARLY_LATER
    is_orderly = len(falls) <= max(1, len(by_time) // 4)
    usual = sorted(gaps)[(len(gaps) - 1) // 2] if is_orderly else max(gaps)
    stands_out = pause > max(_STANDS_OUT * usual, _SHORTEST_RESTART)
    if all(earlier.name < later.name for earlier, later in pairs):  # Many tools copy in this order.
        return stands_out and pause > CLEARLY_LATER
    # Where an epoch takes longer than a restart, the pause cannot stand out, and the order decides.
    is_one_rollback = len(falls) == 1 and len(by_time) >= _LONG_ENOUGH_TO_SHOW_AN_ORDER
    shortest_pause = _SHORTEST_RESTART if is_one_rollback else CLEARLY_LATER
    return stands_out or (is_orderly and pause > shortest_pause)


def _of_series_named(directory: Directory, wanted: Optional[str]) -> List[Checkpoint]:
    checkpoints = [checkpoint for checkpoint in directory.checkpoints
                   if checkpoint.files and not checkpoint.soundness.is_leftover]
    others = [checkpoint for checkpoint in checkpoints if not checkpoint.series.of_exports]
    if wanted is None:
        return [other for other in others
                if other.is_tensorflows or not leftovers.may_be_staged(other.name)]
    # Only a callback's own template can mean exports.
    regrouped = scan.regrouped(others if series.STEP in wanted else checkpoints, [wanted])
    chosen = [checkpoint for checkpoint in regrouped if checkpoint.series.name == wanted]
    if not chosen and any(checkpoint.series.name == wanted for checkpoint in checkpoints):
        warn("%s are exports, which look-up passes over. To find one, name the series %s",
             paths.join(directory.path, wanted), wanted.replace(series.STEP, "{epoch}"))
    elif regrouped and not chosen:
        warn("%s has no series %s; it has: %s", directory.path, wanted,
             series.listed(checkpoint.series for checkpoint in regrouped))
    return chosen


def _without_state_file(directory: str, checkpoints: List[Checkpoint],
                        say: Say) -> Optional[Checkpoint]:
    usable = main_series(directory, checkpoints)
    newest = on_disk(usable)
    if newest and newest.step is not None and newest.position < usable[-1].position:
        say("%s is the latest, since it was written after %s, which has a higher step",
            newest.prefix, usable[-1].prefix)
    for other in checkpoints:
        is_beside = newest and other.series != newest.series and other.soundness.may_load
        if newest and is_beside and other.time > newest.time and "best" not in other.name.lower():
            say("%s is the latest of its series, although %s is newer", newest.prefix, other.prefix)
    for checkpoint in checkpoints:
        is_higher = newest is None or checkpoint.position > newest.position
        if is_higher and not checkpoint.soundness.may_load:
            say("passing over %s: %s", checkpoint.prefix, checkpoint.soundness.problem)
    return newest


def main_series(directory: str, checkpoints: List[Checkpoint]) -> List[Checkpoint]:
    """The loadable members of the only series. A lone "best.keras" beside it is no rival."""
    usable = [checkpoint for checkpoint in checkpoints if checkpoint.soundness.may_load]
    every = record.by_series(usable)
    rivals = [members for members in every
              if members[-1].step is not None or not _COMPANION.search(members[-1].name)]
    if len(every) > 1 and not (len(rivals) == 1 and _is_the_main_one(rivals[0], every)):
        raise SeveralSeries(
            f"{directory} holds several series, and no state file names the latest: "
            f"{series.listed(members[0].series for members in every)}. "
            "Pass one as series= or --series")
    return (rivals or every or [[]])[0]


def _is_the_main_one(members: List[Checkpoint], every: List[List[Checkpoint]]) -> bool:
    """After its first epoch a series has one file, in which no step can be guessed."""
    skeleton = guessing.skeleton(members[-1].name)
    has_a_twin = any(guessing.skeleton(other[-1].name) == skeleton
                     for other in every if other is not members)
    is_numbered = members[-1].step is not None or bool(_NUMBERED.search(members[-1].name))
    return is_numbered and not has_a_twin


def _warn_of_a_newer_keras_file(directory: str, named: str) -> None:
    """A move from Keras 2 to Keras 3, which writes no state file, leaves a stale one behind."""
    hinted = formats.by_suffix(directory, storage.names(directory))
    names = [checkpoint.name for checkpoint in hinted if not checkpoint.is_tensorflows]
    marker = formats.marker_info(formats.locate(named)) if names else None
    newer = [name for name, info in storage.infos(directory, names).items()
             if marker and info.mtime > marker.mtime]
    if newer:
        warn_once("the state file names %s, although %s is newer. Pass series= to choose",
                  named, os.path.join(directory, max(newer)))


def _by_state_file(directory: str, say: Say) -> Optional[str]:
    try:
        found = state_for_resuming(directory, None, say)
    except state.Garbled:
        return None
    return found.latest if found and _may_load(found.latest) else None


def state_for_resuming(directory: str, name: Optional[str], say: Say = warn) -> Optional[State]:
    """The state, in which a damaged latest has given way to the newest checkpoint that is whole."""
    found = relocation.load(directory, name)
    for _ in range(_REREADS):
        if found is None:
            return None
        latest = formats.checked(formats.locate(found.latest))
        if latest.soundness.may_load:
            return found
        # A running job may have moved on, and deleted it, since the state was read.
        again = relocation.load(directory, name)
        if again == found:
            return _fall_back(found, latest, say)
        found = again
    return found


def _fall_back(found: State, latest: Checkpoint, say: Say) -> State:
    # TensorFlow always lists the latest last. Any other latest was typed by hand, and stands.
    if found.listed[-1:] != (found.latest,):
        if latest.soundness.is_damaged:
            say("the state file names %s, which cannot be restored: %s",
                found.latest, latest.soundness.problem)
        return found
    earlier = found.listed[:-1]
    # A latest with no files and an unknown series is a typo. Do not guess what was meant.
    is_typo = latest.soundness is MISSING and not any(
        map(latest.shares_series_with, formats.locate_all(earlier)))
    substitute = None if is_typo else next(filter(_may_load, reversed(earlier)), None)
    substitute = substitute or _highest_whole_below(latest)
    if substitute:
        say("the newest checkpoint %s cannot be restored: %s; using %s instead",
            found.latest, latest.soundness.problem, substitute)
    elif latest.soundness.is_damaged:
        say("the newest checkpoint %s cannot be restored: %s; and no earlier one is whole",
            found.latest, latest.soundness.problem)
    return found._replace(latest=substitute or found.latest)


def _highest_whole_below(latest: Checkpoint) -> Optional[str]:
    """The whole checkpoint on disk with the highest step below the latest's, listed or not."""
    try:
        members = scan.series_of(latest)
    except OSError:
        return None
    # A series that is only guessed counts if the latest itself is there, and so no typo.
    step = next((checkpoint.step for checkpoint in members if checkpoint.name == latest.name),
                latest.step)
    if step is None:
        return None
    below = [member for member in members
             if member.soundness.is_whole and member.step is not None and member.step < step]
    return below[-1].prefix if below else None


def _may_load(prefix: str) -> bool:
    return formats.may_load(formats.locate(prefix))
