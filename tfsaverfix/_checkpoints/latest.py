"""Which checkpoint is the latest: the one answer for look-up, `ls`, `prune` and `repair`.

A state file comes first. Then the notes decide. Without either the highest step wins, unless a
lower one was written clearly later.
"""
import math
import os
from typing import Callable, List, Optional, Sequence, Tuple

from .._files import paths, storage
from .._log import warn, warn_once
from . import (
    formats,
    guessing,
    inventory,
    leftovers,
    notes,
    rebuilding,
    record,
    relocation,
    scan,
    series,
    state,
    state_files,
)
from .inventory import Directory
from .record import MISSING, Checkpoint
from .state import State
from .state_files import StateFile

Say = Callable[..., None]  # Takes a warning, as the logging module does.

CLEARLY_LATER = 600  # Seconds.
_REREADS = 10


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
    if found and found.problem and found.data is None:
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
    last_written = max(reversed(usable), key=lambda checkpoint: checkpoint.time)
    if last_written.step is None:  # A final save often has no step, as in "model" after "model-9".
        return last_written
    highest = usable[-1]
    for checkpoint in reversed(usable):
        if checkpoint.step is not None and checkpoint.time > highest.time + CLEARLY_LATER:
            highest = checkpoint
    return highest


def _of_series_named(directory: Directory, wanted: Optional[str]) -> List[Checkpoint]:
    checkpoints = [checkpoint for checkpoint in directory.checkpoints
                   if checkpoint.files and not checkpoint.soundness.is_leftover]
    others = [checkpoint for checkpoint in checkpoints if not checkpoint.series.of_exports]
    if wanted is None:
        return [other for other in others if not other.name.startswith(notes.SET_ASIDE)
                and (other.is_tensorflows or not leftovers.may_be_staged(other.name))]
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
    later = [other for other in checkpoints if newest and other.time > newest.time
             and other.soundness.may_load and not (other.note and newest.note)
             and not (other.note and other.note.best_only)]
    if newest and later:
        say("%s is taken for the latest, although %s was written after it", newest.prefix,
            max(later, key=lambda checkpoint: checkpoint.time).prefix)
    for checkpoint in checkpoints:
        is_higher = newest is None or checkpoint.position > newest.position
        if is_higher and not checkpoint.soundness.may_load:
            say("passing over %s: %s", checkpoint.prefix, checkpoint.soundness.problem)
    return newest


def main_series(directory: str, checkpoints: List[Checkpoint]) -> List[Checkpoint]:
    """The loadable members of the series that a job goes on from.

    One with steps or notes comes before a lone file, and before one that holds only the best.
    """
    usable = [checkpoint for checkpoint in checkpoints if checkpoint.soundness.may_load]
    every = {on_disk(members) or members[-1]: members for members in record.by_series(usable)}
    rivals = [newest for newest in every
              if (not newest.note.best_only if newest.note else newest.step is not None)]
    rivals = rivals or list(every)
    runs = {newest.note.run if newest.note else None for newest in rivals}
    if len(runs) == 1 and None not in runs:
        rivals = [max(rivals, key=_progress)]
    elif len(rivals) > 1:
        numbered = [newest for newest in rivals if newest.step is not None]
        last = max(rivals, key=lambda newest: newest.note.time if newest.note else 0)
        rivals = [last] if len(numbered) == 1 and None not in runs else numbered
    # A file that differs from the series only in its numbers may belong to it after all.
    if len(rivals) == 1 and not rivals[0].note:
        skeleton = guessing.skeleton(rivals[0].name)
        rivals = [newest for newest in every if guessing.skeleton(newest.name) == skeleton]
    if every and len(rivals) != 1:
        raise SeveralSeries(
            f"{directory} holds several series, and no state file names the latest: "
            f"{series.listed(newest.series for newest in every)}. Pass one as series= or --series")
    return every[rivals[0]] if every else []


def _progress(checkpoint: Checkpoint) -> Tuple[float, ...]:
    """How far a noted run had come. Of two from one moment, a numbered one counts."""
    note = checkpoint.note
    assert note is not None
    return note.epoch, note.batch or math.inf, checkpoint.step is not None, note.time


def _warn_of_a_newer_keras_file(directory: str, named: str) -> None:
    """A move from Keras 2 to Keras 3, which writes no state file, leaves a stale one behind."""
    hinted = formats.by_suffix(directory, storage.names(directory))
    names = [checkpoint.name for checkpoint in hinted if not checkpoint.is_tensorflows]
    marker = formats.fingerprint(formats.locate(named)) if names else None
    newer = [name for name, info in storage.infos(directory, names).items()
             if marker and info.mtime > marker.mtime]
    if newer:
        warn_once("the state file names %s, although %s is newer. Pass series= to choose",
                  named, os.path.join(directory, max(newer)))


def _by_state_file(directory: str, say: Say) -> Optional[str]:
    try:
        found = state_for_resuming(directory, None, say)
    except (state.Garbled, SeveralSeries):
        return None
    return found.latest if found and _may_load(found.latest) else None


def state_for_resuming(directory: str, name: Optional[str], say: Say = warn) -> Optional[State]:
    """The state, in which a damaged latest has given way to the newest checkpoint that is whole."""
    found = _state(directory, name, say)
    for _ in range(_REREADS):
        if found is None:
            return None
        latest = formats.checked(formats.locate(found.latest))
        if latest.soundness.may_load:
            return found
        # A running job may have moved on, and deleted it, since the state was read.
        again = _state(directory, name, lambda *_: None)
        if again == found:
            return _fall_back(found, latest, say)
        found = again
    return found


def _state(directory: str, name: Optional[str], say: Say) -> Optional[State]:
    """Where the file is garbled, it goes by the remains and the disk, if that has checkpoints."""
    try:
        return relocation.load(directory, name)
    except state.Garbled as error:
        fault = error
    garbled = state_files.read(directory, name or state.DEFAULT_NAME)
    whole = [checkpoint for checkpoint in scan.read(directory, only_tensorflows=True).checkpoints
             if checkpoint.soundness.may_load]
    if garbled is None or garbled.state:  # A running job has written it since.
        return relocation.load(directory, name)
    if not whole:
        raise fault
    remains = state.remains(garbled.data or b"")
    newest = _meant_by(garbled, remains, whole, fault)
    members = [other for other in whole if other.shares_series_with(newest)] or [newest]
    listed = [one for one in rebuilding.were_listed(members, remains)
              if one.position <= newest.position]
    found = rebuilding.state_of(newest, listed, members, remains)
    say("going on from %s: %s", newest.prefix, str(fault))
    return found._replace(latest=newest.prefix, listed=tuple(one.prefix for one in listed))


def _meant_by(garbled: StateFile, remains: State, whole: List[Checkpoint],
              fault: Exception) -> Checkpoint:
    """The checkpoint that a garbled state file names, or else the newest of the only series."""
    if garbled.latest:
        named, *others = garbled.latest
        here = [one for one in whole if one.key == named.key]
        below = [one for one in whole if one.shares_series_with(named)
                 and one.folder == named.folder and one.position < named.position]
        if not others and (here or formats.may_load(named)):
            return here[0] if here else named
        if not others and below and formats.check(named).is_damaged:
            return below[-1]
        names = " or ".join(one.prefix for one in garbled.latest)
        raise state.Unclear(f"{fault}. It seems to name {names}, which is not one whole checkpoint")
    listed = {paths.split(entry)[1] for entry in remains.listed}
    every = record.by_series(whole)
    every = [members for members in every if any(one.name in listed for one in members)] or every
    # With a second state file, the only series may well be the other one's.
    default = whole[0].path(state.DEFAULT_NAME)
    if len(every) > 1 or (garbled.name != state.DEFAULT_NAME and storage.exists(default)):
        raise SeveralSeries(f"{fault} --series NAME. Nothing tells which series is meant: "
                            + series.listed(members[0].series for members in every))
    return on_disk(every[0]) or every[0][-1]


def _fall_back(found: State, latest: Checkpoint, say: Say) -> State:
    # TensorFlow always lists the latest last. Any other latest was typed by hand, and stands.
    if found.listed[-1:] != (found.latest,):
        if latest.soundness.is_damaged:
            say("the state file names %s, which cannot be restored: %s",
                found.latest, latest.soundness.problem)
        return found
    earlier = found.listed[:-1]
    # A latest with no files and an unknown series is a typo. Do not guess what was meant.
    is_typo = latest.soundness == MISSING and not any(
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
