"""The state file that `repair` would write, and its writing."""
import itertools
import os
from typing import Callable, Dict, List, NamedTuple, Optional

from .._files import paths, storage
from . import soundness, state
from .formats import bundle
from .inventory import Directory, stored_path
from .record import BUNDLE, KERAS, WHOLE, Checkpoint, Soundness, by_series
from .series import assigned, in_order_of_saving, listed
from .state import State
from .state_files import StateFile


class Impossible(Exception):
    """There is nothing that a state file could name, or no way to know."""


class Repair(NamedTuple):
    state: State
    notes: List[str]


Test = Callable[[Checkpoint], Soundness]


def plan(directory: Directory, series: Optional[str], test: Test = lambda _: WHOLE) -> Repair:
    """`test` is a further check that the new latest has to pass."""
    # TensorFlow cannot restore a Keras file, so none is ever put on its list.
    own = [one for one in directory.checkpoints if one.format != KERAS or one.rank]
    if len(own) < len(directory.checkpoints) and not any(one.soundness.may_load for one in own):
        raise Impossible("it holds only Keras files, which need no state file. "
                         "tfsaverfix.latest_checkpoint finds them")
    directory = directory._replace(checkpoints=assigned(own, [series]) if series else own)
    found = directory.state_file
    if directory.in_saved_model:
        raise Impossible("it holds a SavedModel's variables, which need no state file")
    if state.DEFAULT_NAME in directory.folders:
        raise Impossible(f"{state.DEFAULT_NAME} is a directory, where the state file would be")
    if found and found.cannot_be_opened:
        raise Impossible("its state file may be sound, but cannot be opened")
    if found and found.data is None:
        raise Impossible(f"its state file has to be moved away first: {found.problem}")
    if found and found.state:
        return _corrected(directory, found, found.state, series, test)
    return _rebuilt(directory, found, series, test)


def changes_anything(directory: Directory, repaired: State) -> bool:
    found = directory.state_file
    # Stock TensorFlow reads no byte-order mark.
    return found is None or found.state != repaired or (found.data or b"").startswith(b"\xef")


def write(directory: Directory, repaired: State) -> Optional[str]:
    """Returns the backup's name. Raises storage.Changed if a job has written the file meanwhile."""
    inside = paths.inside(stored_path(directory.path))
    found = directory.state_file
    old = backup = None
    if found:
        old = found.data or b""
        names = (f"{found.name}.bak{number or ''}" for number in itertools.count())
        backup = next(one for one in names if not storage.info(inside + one, follow_links=False))
        storage.replace(inside + backup, None, old)
    try:
        storage.replace(inside + state.DEFAULT_NAME, old, state.serialize(repaired))
    except OSError:
        if backup:
            storage.remove(stored_path(directory.path), [backup])
        raise
    return backup


def _rebuilt(directory: Directory, found: Optional[StateFile], series: Optional[str],
             test: Test) -> Repair:
    notes = [f"The state file cannot be used: {found.problem}." if found
             else "There is no state file."]
    typed = _typed_latest(directory, found, series) if found else None
    if typed and not _passes(typed, test, notes):
        # Whoever typed it did not want the later steps.
        earlier = [one for one in directory.checkpoints if _comes_before(one, typed, series)]
        rest = [one for one in directory.checkpoints if one is not typed]
        directory, typed = directory._replace(checkpoints=earlier or rest), None
    checkpoints = _series_on_disk(directory, typed.series if typed else series, notes)
    if typed:
        notes.append(f"It names {typed.name} as the latest, and that stands.")
    else:
        checkpoints = _up_to_one_that_passes(checkpoints, test, notes)
    entries = tuple(map(_entry, checkpoints))
    rebuilt = State(_entry(typed or checkpoints[-1]), entries)
    # A CheckpointManager ignores entries without a time, and old Savers cannot parse one.
    if _may_be_a_managers(checkpoints[-1]):
        times = tuple(one.time for one in checkpoints)
        rebuilt = rebuilt._replace(timestamps=times, last_preserved=min(times) - 1)
    if len(checkpoints) > 1:
        notes.append(f"All {len(checkpoints)} whole checkpoints of {checkpoints[-1].series} go on "
                     "the list. The next run may delete those beyond its max_to_keep, milestones "
                     "too.")
    return Repair(rebuilt, notes)


def _typed_latest(directory: Directory, garbled: StateFile,
                  series: Optional[str]) -> Optional[Checkpoint]:
    """The checkpoint that a person meant, in a file without quotes or in UTF-16, for instance."""
    known = {one.key: one for one in directory.checkpoints}
    meant = {one.key: one for one in garbled.latest if one.key in known or soundness.may_load(one)}
    here = [known[key] for key in meant if key in known and series in (None, known[key].series)]
    if len(meant) == len(here) == 1:
        return here[0]
    if garbled.latest and series is None:
        names = " or ".join(dict.fromkeys(one.prefix for one in meant.values() or garbled.latest))
        raise Impossible(
            f"its state file cannot be used ({garbled.problem}), and seems to name {names} as the "
            "latest, which is not one checkpoint here. Correct that line, or pass --series to "
            "take the newest of a series")
    return None


def _passes(checkpoint: Checkpoint, test: Test, notes: List[str]) -> bool:
    verdict = checkpoint.soundness if checkpoint.soundness.is_damaged else test(checkpoint)
    if not verdict.is_whole:
        notes.append(f"{checkpoint.name} is {verdict.verdict}: {verdict.problem}.")
    return verdict.may_load


def _up_to_one_that_passes(checkpoints: List[Checkpoint], test: Test,
                           notes: List[str]) -> List[Checkpoint]:
    for count in range(len(checkpoints), 0, -1):
        if _passes(checkpoints[count - 1], test, notes):
            return checkpoints[:count]
    raise Impossible("it holds no checkpoint with good checksums")


def _may_be_a_managers(checkpoint: Checkpoint) -> bool:
    if checkpoint.format != BUNDLE or not checkpoint.soundness.is_whole:
        return False
    return bundle.layout_of(storage.read(checkpoint.prefix + bundle.INDEX_SUFFIX)).has_object_graph


def _corrected(directory: Directory, found: StateFile, old: State, series: Optional[str],
               test: Test) -> Repair:
    known = {one.key: one for one in directory.checkpoints if one.files}
    spellings: Dict[str, str] = {}
    usable: Dict[str, Checkpoint] = {}
    for entry, meant in found.meaning.items():
        checkpoint = known.get(meant.key, meant)
        if checkpoint.soundness.may_load if checkpoint.files else soundness.may_load(meant):
            usable[entry] = checkpoint
            spellings[entry] = _portable(directory, checkpoint) or entry
    notes: List[str] = []
    latest = None
    for entry in dict.fromkeys(reversed(old.entries)):
        if entry in usable and series in (None, usable[entry].series):
            if _passes(usable[entry], test, notes):
                latest = spellings[entry]
                break
            del spellings[entry]
    if latest is None:  # One from the disk becomes the latest, without going on the list.
        failed = {one.key for entry, one in usable.items() if entry not in spellings}
        rest = [one for one in directory.checkpoints if one.key not in failed]
        meant = found.meaning[old.latest]
        dead = next((one for one in directory.checkpoints if one.key == meant.key), meant)
        earlier = [one for one in rest if _comes_before(one, dead, series)]
        on_disk = _series_on_disk(directory._replace(checkpoints=earlier or rest), series, notes)
        latest = _entry(_up_to_one_that_passes(on_disk, test, notes)[-1])
    if old.latest not in spellings:
        notes.append(f"The latest, {old.latest}, cannot be restored; "
                     f"{latest} takes its place.")
    return Repair(state.respelled(old, spellings)._replace(latest=latest), notes)


def _comes_before(checkpoint: Checkpoint, latest: Checkpoint, series: Optional[str]) -> bool:
    """Higher steps of the series may be those of a run that was rolled back."""
    return (series in (None, latest.series) and checkpoint.shares_series_with(latest)
            and checkpoint.soundness.may_load and (checkpoint.step or 0) < (latest.step or 0))


def _portable(directory: Directory, checkpoint: Checkpoint) -> Optional[str]:
    """The entry relative to the directory, or None for a checkpoint outside it."""
    if checkpoint.home == directory.home:
        return _entry(checkpoint)
    if not paths.is_below(checkpoint.directory, directory.path):
        return None
    inside = paths.inside(paths.real(directory.path))
    below = paths.join(paths.real(checkpoint.directory), checkpoint.name)[len(inside):]
    return below.replace(os.sep, "/")  # Every system reads this slash.


def _entry(checkpoint: Checkpoint) -> str:
    """The prefix "run/" has an empty name, which a state file can hold only as a full path."""
    return checkpoint.name or paths.inside(paths.real(checkpoint.directory))


def _series_on_disk(directory: Directory, name: Optional[str],
                    notes: List[str]) -> List[Checkpoint]:
    """The whole checkpoints of the series so named, or else written last. Oldest first."""
    choices = {one[0].series: one for one in by_series(
        one for one in directory.checkpoints if one.soundness.may_load)}
    if not choices:
        raise Impossible("it holds no whole checkpoint")
    names = listed(choices)
    if name is None:
        name = max(reversed(list(choices)), key=lambda key: max(one.time for one in choices[key]))
        if len(choices) > 1:
            notes.append(f"Of the series {names}, {name} was written last. "
                         "--series NAME chooses another.")
    if name not in choices:
        raise Impossible(f"it holds no whole checkpoint of the series {name}, only of {names}")
    return in_order_of_saving(choices[name])
