"""Finds the state files of a directory, whatever their names, and edits their lists."""
import contextlib
import ntpath
import re
import stat
from typing import Dict, Iterator, List, NamedTuple, Optional

from google.protobuf import text_format

from .. import _checkpoint, _paths, _state, _storage
from .._checkpoint import Checkpoint
from .._storage import Info
from .._tensorflow import CheckpointState

_FIELD = re.compile(r"^\W*(all_)?model_checkpoint_paths?\s*:(.*)", re.M)
_BACKUP = re.compile(r"(\.(bak|backup|orig|old)[.0-9]*|~)$")


class StateFile(NamedTuple):
    name: str
    state: Optional[_state.State]
    problem: Optional[str]  # Why there is no state.
    meaning: Dict[str, Checkpoint]  # Of each entry.
    latest: List[Checkpoint]  # A garbled file may seem to name none, or several.
    closed: bool = False  # It could not be opened, so any checkpoint may be its latest.

    @property
    def is_backup(self) -> bool:
        return _BACKUP.search(self.name) is not None


def find(directory: str, others: Dict[str, Info]) -> Iterator[StateFile]:
    for name in sorted(others):
        if name == _state.DEFAULT_NAME or (
                others[name].mode != stat.S_IFDIR and _resembles_one(directory, name)):
            found = read(directory, name)
            if found:
                yield found


def _resembles_one(directory: str, name: str) -> bool:
    opening = _opening(directory, name)
    return _state.DEFAULT_NAME in name if opening is None else bool(_FIELD.search(opening))


def read(directory: str, name: str) -> Optional[StateFile]:
    try:
        state = _state.read(_paths.join(directory, name))
    except _state.Unreadable as error:
        opening = _opening(directory, name)
        latest = [Checkpoint(directory, ntpath.basename(one)) for one in _guesses(opening or "")]
        return StateFile(name, None, str(error), {}, latest, closed=opening is None)
    if state is None:
        return None
    meaning = _state.locate_all(_state.prefixes(directory, state))
    return StateFile(name, state, None, meaning, [meaning[state.model_checkpoint_path]])


def _guesses(garbled: str) -> Iterator[str]:
    """What the file may mean to name as latest: each such line as typed, and as parsed alone."""
    for value in (value for listed, value in _FIELD.findall(garbled) if not listed):
        yield value.split(" #")[0].strip(" \t\r\"'“”‘’")
        with contextlib.suppress(text_format.ParseError):
            line = "model_checkpoint_path:" + value
            yield text_format.Merge(line, CheckpointState()).model_checkpoint_path


def _opening(directory: str, name: str) -> Optional[str]:
    """The start of the file, if it opens. Dropping NULs makes enough of UTF-16 legible."""
    path = _paths.join(directory, name)
    try:
        found = _storage.info(path, follow_links=True)
        if found is None or found.mode != stat.S_IFREG:  # Reading a pipe would hang.
            return ""
        return _storage.read(path, min(found.size, 4096)).replace(b"\0", b"").decode(
            "utf-8", "replace")
    except _storage.FAILURES:
        return None


def respelled(state: _state.State, spellings: Dict[str, str]) -> _state.State:
    """A copy that lists only these entries, each once, in its new spelling and with its time."""
    times = _state.timestamps(state)
    kept: Dict[str, int] = {}
    for position, entry in enumerate(state.all_model_checkpoint_paths):
        if entry in spellings:
            kept.pop(spellings[entry], None)
            kept[spellings[entry]] = position
    result = type(state)()
    result.CopyFrom(state)
    result.all_model_checkpoint_paths[:] = list(kept)
    if _state.HAS_TIMESTAMPS:
        result.all_model_checkpoint_timestamps[:] = [times[one] for one in kept.values() if times]
    return result


def is_whole(checkpoint: Checkpoint) -> bool:
    """For an entry that leads elsewhere. One that cannot be checked is given the benefit."""
    try:
        return _checkpoint.is_whole(checkpoint)
    except _storage.FAILURES:
        return True
