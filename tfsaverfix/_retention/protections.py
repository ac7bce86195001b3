"""What no rule of `prune` may delete."""
import operator
from typing import Dict, Iterable, Iterator, List, Optional, Set, Tuple

from .._checkpoints import formats, leftovers, pins, record
from .._checkpoints.inventory import Directory
from .._checkpoints.record import LATEST, UNLISTED, Checkpoint, Key
from .._checkpoints.state_files import StateFile
from .._files import paths, storage
from .selection import Selection

Reference = Tuple[Checkpoint, str]  # A checkpoint or a single file, and why it is needed.


def references(directories: Iterable[Directory]) -> Dict[Key, str]:
    """What the state files and links depend on, in their own directory or in another."""
    needed: Dict[Key, str] = {}
    for directory in directories:
        for state_file in sorted(directory.states, key=lambda state_file: state_file.is_backup):
            for target, reason in named_by(state_file):
                needed.setdefault(target.key, reason)
        for target, reason in _linked(directory):
            needed.setdefault(target.key, reason)
    return needed


def named_by(state_file: StateFile) -> Iterator[Reference]:
    for latest in state_file.latest:
        yield latest, f"latest in {state_file.name}"
        if latest.name != latest.stem:  # A V1 pattern may leave the number of shards open.
            for name in formats.files(latest):
                yield latest._replace(name=name), f"latest in {state_file.name}"
    if state_file.state and not state_file.is_backup:
        named = [state_file.meaning[entry] for entry in state_file.state.entries]
        usable = next(filter(formats.may_load, reversed(named)), None)
        if usable:
            yield usable, f"newest whole one in {state_file.name}"


def _linked(directory: Directory) -> Iterator[Reference]:
    for name in sorted(directory.links):
        link = record.named(directory.path, name, directory.directory_id)
        yield link, "has a file that is a link"
        target = formats.locate(paths.real(link.prefix))
        yield target, "a link leads to it"


def protect(directory: Directory, needed: Dict[Key, str], selection: Selection,
            now: float) -> List[List[Checkpoint]]:
    """Each series of the directory, with the protections filled in."""
    reasons = {name: reason for (directory_id, name), reason in needed.items()
               if directory_id == directory.directory_id}
    everything = _reason_to_keep_all(directory)
    all_series = record.by_series(directory.checkpoints)
    for series in all_series:
        under_way = _under_way(series, now)
        is_selected = not selection.excluded and not selection.reason_to_leave(series[0].series)
        for position, checkpoint in enumerate(series):
            reason = pins.REASON if checkpoint.pinned else _reason_by_name(checkpoint,
                                                                           reasons) or everything
            if not reason and not is_selected:
                reason = selection.protects(checkpoint, directory)
            reason = reason or _reason_of_its_format(checkpoint)
            if reason or position in under_way:
                series[position] = checkpoint._replace(protection=reason
                                                       or "a save may be under way")
    return all_series


def _reason_by_name(checkpoint: Checkpoint, reasons: Dict[str, str]) -> Optional[str]:
    for name in (checkpoint.name, *checkpoint.files):
        reason = reasons.get(paths.fold_case(name))
        if reason:
            return reason
    return None


def _reason_of_its_format(checkpoint: Checkpoint) -> Optional[str]:
    try:
        return checkpoint.format.reason_to_keep(checkpoint) if checkpoint.format else None
    except OSError as error:
        return f"could not be checked ({storage.cause(error)})"


def _reason_to_keep_all(directory: Directory) -> Optional[str]:
    if directory.in_saved_model:
        return "a SavedModel's variables"
    return next((f"{state_file.name} cannot be read"
                 for state_file in directory.states if state_file.cannot_be_opened), None)


def _under_way(series: List[Checkpoint], now: float) -> Set[int]:
    """The positions of recent ones that a running job may be writing, or be about to list."""
    whole = [checkpoint for checkpoint in series if checkpoint.soundness.is_whole]
    latest = [checkpoint for checkpoint in whole if checkpoint.role == LATEST]
    committed = (latest or whole)[-1] if whole else None
    last_written = max(reversed(whole), key=operator.attrgetter("time"), default=None)

    def may_be_next(checkpoint: Checkpoint) -> bool:
        if committed is None or checkpoint.soundness.is_leftover:
            return True
        later_step = checkpoint.position > committed.position
        if checkpoint.soundness.is_whole:
            return checkpoint is last_written and checkpoint.role == UNLISTED and later_step
        return later_step or checkpoint.time > committed.time

    # Of the whole ones, only the last written can be next.
    return {position for position, checkpoint in enumerate(series)
            if (checkpoint is last_written or not checkpoint.soundness.is_whole)
            and not leftovers.is_quiet(checkpoint.time, now) and may_be_next(checkpoint)}
