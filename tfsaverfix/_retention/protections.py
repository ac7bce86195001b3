"""What no rule of `prune` may delete."""
import operator
from typing import Dict, Iterable, Iterator, List, Optional, Set, Tuple

from .._checkpoints import formats, leftovers, pins, record, soundness
from .._checkpoints.inventory import Directory
from .._checkpoints.record import LATEST, TEMPORARY, UNLISTED, WHOLE, Checkpoint, Key
from .._checkpoints.state_files import StateFile
from .._files import paths
from .selection import Selection

Reference = Tuple[Checkpoint, str]  # A checkpoint or a single file, and why it is needed.


def references(directories: Iterable[Directory]) -> Dict[Key, str]:
    """What the state files and links depend on, in their own directory or in another."""
    needed: Dict[Key, str] = {}
    for directory in directories:
        for state_file in sorted(directory.states, key=lambda one: one.is_backup):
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
        usable = next(filter(soundness.may_load, reversed(named)), None)
        if usable:
            yield usable, f"newest whole one in {state_file.name}"


def _linked(directory: Directory) -> Iterator[Reference]:
    for name in sorted(directory.links):
        link = record.named(directory.path, name, directory.home)
        yield link, "has a file that is a link"
        (target,) = record.at([paths.real(link.prefix)])
        yield target, "a link leads to it"


def protect(directory: Directory, needed: Dict[Key, str], selection: Selection,
            now: float) -> List[List[Checkpoint]]:
    """Each series of the directory, with the protections filled in."""
    reasons = {name: reason for (home, name), reason in needed.items() if home == directory.home}
    everything = _reason_to_keep_all(directory)
    all_series = record.by_series(directory.checkpoints)
    for series in all_series:
        under_way = _under_way(series, now)
        is_selected = not selection.excluded and not selection.reason_to_leave(series[0].series)
        for position, one in enumerate(series):
            reason = pins.REASON if one.pinned else _reason_by_name(one, reasons) or everything
            if not reason and not is_selected:
                reason = selection.protects(one, directory)
            if reason or position in under_way:
                series[position] = one._replace(protection=reason or "a save may be under way")
    return all_series


def _reason_by_name(checkpoint: Checkpoint, reasons: Dict[str, str]) -> Optional[str]:
    for name in (checkpoint.name, *checkpoint.files):
        reason = reasons.get(paths.fold_case(name))
        if reason:
            return reason
    return None


def _reason_to_keep_all(directory: Directory) -> Optional[str]:
    if directory.in_saved_model:
        return "a SavedModel's variables"
    return next((f"{one.name} cannot be read"
                 for one in directory.states if one.cannot_be_opened), None)


def _under_way(series: List[Checkpoint], now: float) -> Set[int]:
    """The positions of recent ones that a running job may be writing, or be about to list."""
    whole = [one for one in series if one.soundness is WHOLE]
    latest = [one for one in whole if one.role == LATEST]
    committed = (latest or whole)[-1] if whole else None
    last_written = max(reversed(whole), key=operator.attrgetter("time"), default=None)

    def may_be_next(one: Checkpoint) -> bool:
        if committed is None or one.format == TEMPORARY:
            return True
        later_step = (one.step or 0) > (committed.step or 0)
        if one.soundness.is_whole:
            return one is last_written and one.role == UNLISTED and later_step
        return later_step or one.time > committed.time

    # Of the whole ones, only the last written can be next.
    return {position for position, one in enumerate(series)
            if (one is last_written or one.soundness is not WHOLE)
            and not leftovers.is_quiet(one.time, now) and may_be_next(one)}
