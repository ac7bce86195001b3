"""What a directory holds: the status of each item, and what no policy may delete."""
import os
import stat
import time
from typing import Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from .. import _checkpoint, _leftovers, _paths, _state, _storage
from .._checkpoint import Checkpoint
from . import listing, state_files
from .retention import LATEST, LEFTOVER, LISTED, MISSING, UNLISTED, Item, by_series
from .state_files import StateFile

DEPTH = 100  # How many indexes of a series are read, beyond those that a policy needs.


class Directory(NamedTuple):
    spelled: str
    resolved: str
    items: List[Item]
    states: List[StateFile]
    links: Set[str]
    folders: List[str]
    in_saved_model: bool

    def shown(self, name: str) -> str:
        """The path of one of its entries, in the user's spelling."""
        return _paths.join(self.spelled.rstrip("/") or "/", name)

    def state(self) -> Optional[StateFile]:
        """The one that TensorFlow reads by default."""
        return next((one for one in self.states if one.name == _state.DEFAULT_NAME), None)


class Inventory(NamedTuple):
    directories: List[Directory]  # The top one, then those below it that hold anything.
    errors: List[str]  # One for each state file, or directory below it, that cannot be read.


def take(top: str, recursive: bool, depth: int = DEPTH) -> Inventory:
    """Raises one of _storage.FAILURES if the top directory cannot be read."""
    directories, errors = [_read(top, _paths.resolve(top), depth)], []
    for parent in directories if recursive else []:  # The list grows during the walk.
        for name in parent.folders:
            spelled = parent.shown(name)
            try:
                directories.append(_read(spelled, _paths.join(parent.resolved, name), depth))
            except _storage.FAILURES as error:
                errors.append(cannot_read(spelled, error))
    errors += [f"cannot read {directory.shown(one.name)}: {one.problem}"
               for directory in directories for one in directory.states if one.closed]
    _apply_states(directories)
    _protect(directories)
    below = sorted(one for one in directories[1:] if one.items or one.states)
    return Inventory(directories[:1] + below, errors)


def cannot_read(directory: str, error: Exception) -> str:
    """One line, which names the file at fault if it is not the directory itself."""
    folder, name = _paths.split(_paths.text(getattr(error, "filename", None) or ""))
    inside = name and folder == _paths.resolve(directory)
    return f"cannot read {os.path.join(directory, name) if inside else directory}: " + (
        _storage.cause(error))


def _read(spelled: str, resolved: str, depth: int) -> Directory:
    found = listing.read(resolved, depth)
    temporary = {one.name for one in found.temporaries}
    states = list(state_files.find(
        resolved, {name: info for name, info in found.others.items() if name not in temporary}))
    leftovers = listing.leftovers(
        resolved, found, {_state.DEFAULT_NAME}.union(one.name for one in states))
    folders = {name for name, info in found.others.items() if info.mode == stat.S_IFDIR}
    parent, name = _paths.split(resolved)
    in_saved_model = name == "variables" and any(
        _storage.exists(_paths.join(parent, "saved_model" + end)) for end in (".pb", ".pbtxt"))
    return Directory(spelled, resolved, found.checkpoints + leftovers, states,
                     found.links, sorted(folders.difference(one.name for one in leftovers)),
                     in_saved_model)


def _apply_states(directories: List[Directory]) -> None:
    """Marks the listed and the latest, and adds an item for each entry that leads nowhere."""
    found = {one.resolved: {item.name: item for item in one.items if item.status != LEFTOVER}
             for one in directories}
    for directory in directories:
        missing = {}
        for state_file in (one for one in directory.states if not one.is_backup):
            for entry, checkpoint in state_file.meaning.items():
                item = found.get(checkpoint.directory, {}).get(checkpoint.name)
                if item and item.status in (UNLISTED, LISTED):
                    item.status = LATEST if checkpoint in state_file.latest else LISTED
                elif item is None and not state_files.is_whole(checkpoint):
                    name = checkpoint.name if checkpoint.directory == directory.resolved else entry
                    series, step = listing.series_and_step(checkpoint.stem)
                    missing[name] = Item(name, series, step, MISSING, [], 0, 0)
        directory.items.extend(missing.values())


def _protect(directories: List[Directory]) -> None:
    named: Dict[str, Dict[str, str]] = {}  # Directory, then checkpoint or file name, to reason.
    for directory in directories:
        for target, reason in _references(directory):
            named.setdefault(target.directory, {}).setdefault(target.name, reason)
    now = time.time()
    for directory in directories:
        reasons = named.get(directory.resolved, {})
        for series in by_series(directory.items):
            for item in _under_way(series, now):
                item.protection = "a save may be under way"
        closed = [one.name for one in directory.states if one.closed]
        for item in directory.items:
            if closed:
                item.protection = f"{closed[0]} cannot be read"
            if directory.in_saved_model:
                item.protection = "a SavedModel's variables"
            if item.name in reasons or not reasons.keys().isdisjoint(item.files):
                item.protection = next(filter(None, map(reasons.get, [item.name] + item.files)))


def _references(directory: Directory) -> Iterator[Tuple[Checkpoint, str]]:
    """What the directory's state files and links depend on, here or elsewhere."""
    for state_file in sorted(directory.states, key=lambda one: one.is_backup):
        for latest in state_file.latest:
            yield latest, f"latest in {state_file.name}"
            if latest.name != latest.stem:  # The pattern may leave the number of shards open.
                for name in _checkpoint.files(latest, _checkpoint.V1):
                    yield Checkpoint(latest.directory, name), f"latest in {state_file.name}"
        if state_file.state and not state_file.is_backup:
            named = [state_file.meaning[entry] for entry in _state.entries(state_file.state)]
            usable = next(filter(state_files.is_whole, reversed(named)), None)
            if usable:
                yield usable, f"newest whole one in {state_file.name}"
    for name in sorted(directory.links):
        link = Checkpoint(directory.resolved, name)
        yield link, "has a file that is a link"
        target = _paths.text(os.path.realpath(_paths.raw(link.prefix)))
        yield Checkpoint(*_paths.split(target)), "a link leads to it"


def _under_way(series: List[Item], now: float) -> List[Item]:
    """The recent items that a running job may be writing, or be about to list."""
    whole = [item for item in series if item.whole]
    latest = [item for item in whole if item.status == LATEST]
    committed = (latest or whole)[-1] if whole else None
    last_written = max(reversed(whole), key=lambda item: item.mtime, default=None)

    def may_be_next(item: Item) -> bool:
        if committed is None or item.status == LEFTOVER:
            return True
        later_step = (item.step or 0) > (committed.step or 0)
        if item.whole:
            return item is last_written and item.status == UNLISTED and later_step
        return later_step or item.mtime > committed.mtime

    return [item for item in series
            if not _leftovers.is_quiet(item.mtime, now) and may_be_next(item)]
