"""Which checkpoint is the latest: the one answer for look-up, `ls`, `prune` and `repair`.

A state file comes first. Without one the highest step wins, unless the times show a later run.
"""
import os
from typing import Callable, List, Optional, Sequence

from .._files import paths, storage
from .._log import warn, warn_once
from . import formats, inventory, record, relocation, scan, series, state
from .inventory import Directory
from .record import MISSING, Checkpoint
from .state import State

Say = Callable[..., None]  # Takes a warning, as the logging module does.

CLEARLY_LATER = 600  # Seconds.
_SHORTEST_RESTART = 2  # Seconds.
_STANDS_OUT = 4  # A pause does, if it is this many times as long as the usual one.
_REREADS = 10


class SeveralSeries(Exception):
    """No state file says which of them is meant."""


def find(directory: str, wanted: Optional[str] = None) -> Optional[str]:
    """The latest's path. Raises state.Unusable or SeveralSeries if that cannot be known."""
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
    """None if it is missing. For Keras's files, "link/.." follows the link."""
    followed = paths.split(paths.as_the_system_reads(paths.join(directory, "x")))[0]
    if ".." in directory and any(not checkpoint.is_tensorflows for checkpoint in
                                 formats.by_suffix(followed, storage.names(followed))):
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
            return _without_state_file(directory.path, _of_series_named(directory, None),
                                       keep_quiet)
    except (OSError, state.Unusable, SeveralSeries):
        return None
    meant = formats.locate(named)
    return next((other for other in directory.checkpoints if other.key == meant.key), meant)


def of_series(checkpoints: Sequence[Checkpoint]) -> Optional[Checkpoint]:
    """Takes one series, by position. What a state file names may be damaged or missing."""
    listed = [checkpoint for checkpoint in checkpoints if checkpoint.rank]
    if listed:
        return max(listed, key=lambda checkpoint: checkpoint.rank)
    return on_disk(checkpoints)


def on_disk(checkpoints: Sequence[Checkpoint]) -> Optional[Checkpoint]:
    """The latest of one series, going by its files alone. Takes it by position."""
    usable = [checkpoint for checkpoint in checkpoints if checkpoint.soundness.may_load]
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
    falls = [index
             for index, (earlier, later) in enumerate(pairs) if later.position < earlier.position]
    pause = max(gaps[falls[-1]:])
    gaps.remove(pause)
    is_orderly = len(falls) <= max(1, len(by_time) // 4)
    if gaps:
        usual = sorted(gaps)[(len(gaps) - 1) // 2] if is_orderly else max(gaps)
        if pause > max(_STANDS_OUT * usual, _SHORTEST_RESTART):
            return True
    # After an epoch that takes hours, a restart adds little.
    is_alphabetical = bool(gaps) and all(earlier.name < later.name for earlier, later in pairs)
    return is_orderly and not is_alphabetical and pause > CLEARLY_LATER


def _of_series_named(directory: Directory, wanted: Optional[str]) -> List[Checkpoint]:
    checkpoints = [checkpoint for checkpoint in directory.checkpoints
                   if checkpoint.files and not checkpoint.soundness.is_leftover]
    if wanted is None:
        return checkpoints
    regrouped = record.assigned(checkpoints, [wanted])
    chosen = [checkpoint for checkpoint in regrouped if checkpoint.series.name == wanted]
    if regrouped and not chosen:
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
    for checkpoint in checkpoints:
        if not checkpoint.soundness.may_load and (newest is None
                                                  or checkpoint.position > newest.position):
            say("passing over %s: %s", checkpoint.prefix, checkpoint.soundness.problem)
    return newest


def main_series(directory: str, checkpoints: List[Checkpoint]) -> List[Checkpoint]:
    """Those that may load, of the only series. A lone "best.keras" beside it is no rival."""
    every = record.by_series(checkpoint
                             for checkpoint in checkpoints if checkpoint.soundness.may_load)
    numbered = [members for members in every if members[-1].step is not None]
    if not numbered:  # After its first epoch, a series has one file, and so cannot be guessed.
        others = [members for members in every if "best" not in members[0].name.lower()]
        has_number = len(others) == 1 and any(map(str.isdigit, others[0][0].name.partition(".")[0]))
        numbered = others if has_number else every
    if len(numbered) > 1:
        raise SeveralSeries(
            f"{directory} holds several series, and no state file names the latest: "
            f"{series.listed(members[0].series for members in every)}. Pass one as series=")
    return numbered[0] if numbered else []


def _warn_of_a_newer_keras_file(directory: str, named: str) -> None:
    """As after a move from Keras 2, which wrote a state file, to Keras 3."""
    names = [checkpoint.name
             for checkpoint in formats.by_suffix(directory, storage.names(directory))
             if not checkpoint.is_tensorflows]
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
    """On the disk, whether listed or not."""
    try:
        members = scan.series_of(latest)
    except OSError:
        return None
    # A series that is only guessed counts if the latest itself is there, and so no typo.
    step = next((checkpoint.step for checkpoint in members if checkpoint.name == latest.name),
                latest.step)
    below = [checkpoint for checkpoint in members if checkpoint.soundness.is_whole
             and checkpoint.step is not None and step is not None and checkpoint.step < step]
    return below[-1].prefix if below else None


def _may_load(prefix: str) -> bool:
    return formats.may_load(formats.locate(prefix))
