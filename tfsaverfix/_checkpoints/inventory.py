"""What a directory holds: its checkpoints, and what its state files say of each."""
import itertools
import os
from typing import Dict, Hashable, Iterator, List, NamedTuple, Optional, Set, Tuple

from .._files import paths, storage
from .._files.info import FOLDER
from . import formats, listing, record, series, soundness, state, state_files
from .record import KERAS, LATEST, LISTED, Checkpoint, Key
from .state_files import StateFile


class Directory(NamedTuple):
    path: str  # In the user's spelling.
    home: Optional[Hashable]
    checkpoints: List[Checkpoint]  # With leftovers, and with entries that have no files.
    states: List[StateFile]
    links: Set[str]
    folders: List[str]
    in_saved_model: bool
    guessed: List[str]  # The templates of its guessed series.

    def shown(self, name: str) -> str:
        """The path of one of its entries."""
        return paths.join(paths.without_final_slashes(self.path), name)

    @property
    def state_file(self) -> Optional[StateFile]:
        """The one that TensorFlow reads by default."""
        return next((one for one in self.states if one.name == state.DEFAULT_NAME), None)

    @property
    def live_states(self) -> List[StateFile]:
        return [one for one in self.states if not one.is_backup]


class Inventory(NamedTuple):
    directories: List[Directory]  # The top one, then those below it that hold anything.
    errors: List[str]  # One for each state file, or directory below it, that cannot be read.


def take(top: str, recursive: bool, newest_checked: int = listing.NEWEST_CHECKED,
         tolerant: bool = False) -> Inventory:
    """Raises OSError if the top directory cannot be read, or unless `tolerant` an index in it."""
    directories, errors = [_read(top, newest_checked, tolerant)], []
    for parent in directories if recursive else []:  # The list grows during the walk.
        for path in map(parent.shown, parent.folders):
            try:
                directories.append(_read(path, newest_checked, tolerant))
            except OSError as error:
                errors.append(cannot_read(path, error))
    errors += [f"cannot read {directory.shown(one.name)}: {one.problem}"
               for directory in directories for one in directory.states if one.cannot_be_opened]
    first, *below = _with_roles(directories)
    below.sort(key=lambda one: one.path)
    return Inventory([first] + [one for one in below if one.checkpoints or one.states], errors)


def stored_path(path: str) -> str:
    """The user's spelling, less what a remote file system would take for part of a key."""
    return paths.as_stored(path).rstrip("/") if paths.is_remote(path) else path


def cannot_read(directory: str, error: OSError) -> str:
    """One line, which names the file at fault if it is not the directory itself."""
    folder, name = paths.split(paths.text(error.filename or ""))
    inside = name and paths.identity(folder) == paths.identity(directory)
    return f"cannot read {os.path.join(directory, name) if inside else directory}: " + (
        storage.cause(error))


def _read(path: str, newest_checked: int, tolerant: bool) -> Directory:
    stored = stored_path(path)
    found = listing.read(stored, newest_checked)
    for checkpoint in [] if tolerant else found.checkpoints:
        # Without the right to read an index, nothing said of the directory could be trusted.
        if isinstance(checkpoint.soundness.error, PermissionError) and checkpoint.format != KERAS:
            raise checkpoint.soundness.error
    temporary = {one.name for one in found.temporaries}
    states = list(state_files.find(
        stored, {name: info for name, info in found.others.items() if name not in temporary}))
    state_names = {state.DEFAULT_NAME, *(one.name for one in states)}
    leftovers = list(listing.leftovers_in(stored, found, state_names))
    folders = {name for name, info in found.others.items() if info.kind == FOLDER}
    return Directory(path, found.home, found.checkpoints + leftovers, states, found.links,
                     sorted(folders.difference(one.name for one in leftovers)),
                     _is_in_saved_model(stored), found.guessed)


def _is_in_saved_model(directory: str) -> bool:
    parent, name = paths.split(paths.real(directory))
    return paths.fold_case(name) == "variables" and any(
        storage.info(paths.join(parent, "saved_model" + end)) for end in (".pb", ".pbtxt"))


def _with_roles(directories: List[Directory]) -> List[Directory]:
    """Marks the listed and the latest. A state file may name checkpoints of another directory."""
    marks = _marks([one for directory in directories for one in directory.live_states])
    names = {name for _, name in marks}
    seen = set()
    for directory in directories:
        for position, one in enumerate(directory.checkpoints):
            if paths.fold_case(one.name) in names and one.key in marks:
                role, rank = marks[one.key]
                directory.checkpoints[position] = one._replace(role=role, rank=rank)
                seen.add(one.key)
    for directory in directories:
        for key, entry in _dead_entries(directory, seen):
            entry = series.joined(entry, entry.stem, directory.guessed)
            role, rank = marks[key]
            directory.checkpoints.append(entry._replace(
                role=role, rank=rank if entry.home == directory.home else 0))
    return directories


def _marks(states: List[StateFile]) -> Dict[Key, Tuple[str, int]]:
    """The role and the rank of each checkpoint that is named. The default file ranks highest."""
    marks = {}
    latest = {one.key for state_file in states for one in state_file.latest if state_file.state}
    ranks = itertools.count(1)
    for state_file in sorted(states, key=lambda one: one.name == state.DEFAULT_NAME):
        for entry in state_file.state.entries if state_file.state else []:
            key = state_file.meaning[entry].key
            marks[key] = LATEST if key in latest else LISTED, next(ranks)
    return marks


def _dead_entries(directory: Directory, seen: Set[Key]) -> Iterator[Tuple[Key, Checkpoint]]:
    """A record for each entry that leads to nothing usable, named as the entry if elsewhere."""
    entries = {one.key: (entry, one) for state_file in directory.live_states
               for entry, one in state_file.meaning.items() if one.key not in seen}
    for key, (entry, checkpoint) in entries.items():
        if not soundness.may_load(checkpoint):
            # A V1 file that was cut short is known only by its entry.
            problem = soundness.check(checkpoint).problem if formats.exists(checkpoint) else None
            yield key, checkpoint._replace(
                name=checkpoint.name if checkpoint.home == directory.home else entry,
                soundness=record.MISSING._replace(problem=problem or record.MISSING.problem))
