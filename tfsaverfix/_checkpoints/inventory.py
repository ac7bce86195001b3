"""What a directory holds: its checkpoints, and what its state files say of each."""
import os
from typing import Dict, Hashable, Iterator, List, NamedTuple, Optional, Set

from .._files import paths, storage
from .._files.info import FOLDER
from . import listing, record, soundness, state, state_files
from .record import LATEST, LISTED, Checkpoint, Key
from .state_files import StateFile


class Directory(NamedTuple):
    path: str  # In the user's spelling.
    home: Optional[Hashable]
    checkpoints: List[Checkpoint]  # With leftovers, and with entries that have no files.
    states: List[StateFile]
    links: Set[str]
    folders: List[str]
    in_saved_model: bool

    def shown(self, name: str) -> str:
        """The path of one of its entries."""
        return paths.join(self.path.rstrip("/") or "/", name)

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


def take(top: str, recursive: bool, newest_checked: int = listing.NEWEST_CHECKED) -> Inventory:
    """Raises OSError if the top directory cannot be read."""
    directories, errors = [_read(top, newest_checked)], []
    for parent in directories if recursive else []:  # The list grows during the walk.
        for path in map(parent.shown, parent.folders):
            try:
                directories.append(_read(path, newest_checked))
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


def _read(path: str, newest_checked: int) -> Directory:
    stored = stored_path(path)
    found = listing.read(stored, newest_checked)
    for checkpoint in found.checkpoints:
        # Without the right to read an index, nothing said of the directory could be trusted.
        if isinstance(checkpoint.soundness.error, PermissionError):
            raise checkpoint.soundness.error
    temporary = {one.name for one in found.temporaries}
    states = list(state_files.find(
        stored, {name: info for name, info in found.others.items() if name not in temporary}))
    state_names = {state.DEFAULT_NAME, *(one.name for one in states)}
    leftovers = list(listing.leftovers_in(stored, found, state_names))
    folders = {name for name, info in found.others.items() if info.kind == FOLDER}
    return Directory(path, found.home, found.checkpoints + leftovers, states, found.links,
                     sorted(folders.difference(one.name for one in leftovers)),
                     _is_in_saved_model(stored))


def _is_in_saved_model(directory: str) -> bool:
    parent, name = paths.split(paths.real(directory))
    return name == "variables" and any(
        storage.info(paths.join(parent, "saved_model" + end)) for end in (".pb", ".pbtxt"))


def _with_roles(directories: List[Directory]) -> List[Directory]:
    """Marks the listed and the latest. A state file may name checkpoints of another directory."""
    roles: Dict[Key, str] = {}
    for state_file in (one for directory in directories for one in directory.live_states):
        for checkpoint in state_file.meaning.values():
            if roles.get(checkpoint.key) != LATEST:
                roles[checkpoint.key] = LATEST if checkpoint in state_file.latest else LISTED
    names = {name for _, name in roles}
    seen = set()
    for directory in directories:
        for position, one in enumerate(directory.checkpoints):
            if paths.fold_case(one.name) in names and one.key in roles:
                directory.checkpoints[position] = one._replace(role=roles[one.key])
                seen.add(one.key)
    for directory in directories:
        directory.checkpoints.extend(_dead_entries(directory, seen, roles))
    return directories


def _dead_entries(directory: Directory, seen: Set[Key], roles: Dict[Key, str]
                  ) -> Iterator[Checkpoint]:
    """A record for each entry that leads to nothing usable, named as the entry if elsewhere."""
    entries = {one.key: (entry, one) for state_file in directory.live_states
               for entry, one in state_file.meaning.items() if one.key not in seen}
    for entry, checkpoint in entries.values():
        if not soundness.may_load(checkpoint):
            yield checkpoint._replace(
                name=checkpoint.name if checkpoint.home == directory.home else entry,
                soundness=record.MISSING, role=roles[checkpoint.key])
