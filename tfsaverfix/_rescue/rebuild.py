"""The state file that `repair` would write."""
from typing import Dict, List, NamedTuple, Optional

from .. import _paths, _state
from .._checkpoint import Checkpoint
from .._tensorflow import CheckpointState
from . import listing, state_files
from .inventory import Directory
from .retention import Item, by_series
from .state_files import StateFile


class Impossible(ValueError):
    """There is nothing that a state file could name, or no way to know."""


class Repair(NamedTuple):
    state: _state.State
    notes: List[str]


def plan(directory: Directory, series: Optional[str]) -> Repair:
    found = directory.state()
    if found and found.closed:
        raise Impossible("its state file may be sound, but cannot be opened")
    if found and found.state:
        return _corrected(directory, found, series)
    notes = [f"The state file cannot be used: {found.problem}." if found
             else "There is no state file."]
    items = _series_on_disk(directory, series, notes)
    entries = [_entry(directory, item.name) for item in items]
    state = CheckpointState(model_checkpoint_path=entries[-1], all_model_checkpoint_paths=entries)
    if _state.HAS_TIMESTAMPS:  # A CheckpointManager ignores entries without a later time.
        state.all_model_checkpoint_timestamps[:] = [item.mtime for item in items]
        state.last_preserved_timestamp = min(item.mtime for item in items) - 1
    if len(items) > 1:
        notes.append(f"All {len(items)} whole checkpoints of {items[-1].series} go on the list. "
                     "The next run may delete those beyond its max_to_keep, milestones too.")
    return Repair(state, notes)


def _corrected(directory: Directory, found: StateFile, series: Optional[str]) -> Repair:
    old: _state.State = found.state
    whole = {Checkpoint(directory.resolved, item.name): item.whole for item in directory.items}
    inside = _paths.join(directory.resolved, "")
    spellings: Dict[str, str] = {}
    for entry, checkpoint in found.meaning.items():
        if whole[checkpoint] if checkpoint in whole else state_files.is_whole(checkpoint):
            prefix = checkpoint.prefix
            spellings[entry] = (_entry(directory, prefix[len(inside):])
                                if prefix.startswith(inside) else entry)
    state = state_files.respelled(old, spellings)
    notes: List[str] = []
    usable = [entry for entry in _state.entries(old) if entry in spellings
              and series in (None, listing.series_and_step(found.meaning[entry].stem)[0])]
    if usable:
        state.model_checkpoint_path = spellings[usable[-1]]
    else:  # It becomes the latest without going on the list.
        newest = _series_on_disk(directory, series, notes)[-1]
        state.model_checkpoint_path = _entry(directory, newest.name)
    if old.model_checkpoint_path not in spellings:
        notes.append(f"The latest, {old.model_checkpoint_path}, is missing or incomplete; "
                     f"{state.model_checkpoint_path} takes its place.")
    return Repair(state, notes)


def _entry(directory: Directory, name: str) -> str:
    """The prefix "run/" has an empty name, which a state file can hold only as a full path."""
    return name or _paths.join(directory.resolved, "")


def _series_on_disk(directory: Directory, name: Optional[str], notes: List[str]) -> List[Item]:
    """The whole checkpoints of the series so named, or else written last. Oldest first."""
    choices = {one[0].series: one
               for one in by_series([item for item in directory.items if item.whole])}
    if not choices:
        raise Impossible("it holds no whole checkpoint")
    names = ", ".join(list(choices)[:10]) + (", ..." if len(choices) > 10 else "")
    if name is None:
        name = max(reversed(list(choices)), key=lambda one: max(i.mtime for i in choices[one]))
        if len(choices) > 1:
            notes.append(f"Of the series {names}, {name} was written last. "
                         "--series NAME chooses another.")
    if name not in choices:
        raise Impossible(f"it holds no whole checkpoint of the series {name}, only of {names}")
    items = choices[name]
    # A final save often has no step, as in "model" after "model-9".
    if items[0].step is None and items[0].mtime > items[-1].mtime:
        items.append(items.pop(0))
    return items
