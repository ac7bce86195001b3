"""Finds the state files of a directory, whatever their names and however garbled."""
import contextlib
import ntpath
import os
import re
from typing import Dict, Iterator, List, NamedTuple, Optional

from .._files import FILE, FOLDER, Info, paths, storage
from . import formats, relocation, state
from .formats.base import is_other_data
from .record import Checkpoint
from .state import State

_FIELD = re.compile(r"^\W*(all_)?model_checkpoint_paths?(?:\s*[:=]| (?=\"))(.*\n?)", re.M | re.I)
_BACKUP = re.compile(r"(\.(bak|backup|orig|old)[.0-9]*|~)$")
_OPENING_SIZE = 4096
_AROUND_A_NAME = " \t\r\n\"'“”‘’"


class StateFile(NamedTuple):
    name: str
    data: Optional[bytes]
    state: Optional[State]
    problem: Optional[str]  # Why there is no state.
    meaning: Dict[str, Checkpoint]  # Of each entry.
    latest: List[Checkpoint]  # A garbled file may seem to name none, or several.
    cannot_be_opened: bool = False  # Then any checkpoint may be its latest.

    @property
    def is_backup(self) -> bool:
        return _BACKUP.search(self.name) is not None


def find(directory: str, others: Dict[str, Info]) -> Iterator[StateFile]:
    for name, info in others.items():
        is_default = paths.fold_case(name) == state.DEFAULT_NAME and (
            name == state.DEFAULT_NAME or not paths.is_remote(directory))
        if is_default or (info.kind != FOLDER and not is_other_data(name)
                          and _resembles_one(directory, name)):
            found = read(directory, state.DEFAULT_NAME if is_default else name)
            if found:
                yield found


def _resembles_one(directory: str, name: str) -> bool:
    try:
        return bool(_FIELD.search(_opening(directory, name)))
    except OSError:
        return state.DEFAULT_NAME in name or paths.is_remote(directory)


def read(directory: str, name: str) -> Optional[StateFile]:
    data = None
    try:
        data = state.read_bytes(paths.join(directory, name))
        if data is None:
            return None
        written = state.parse(data)
    except state.CannotBeOpened as error:
        return StateFile(name, None, None, str(error), {}, [], cannot_be_opened=True)
    except state.Unusable as error:
        opening = _opening(directory, name)
        guesses = list(filter(None, _guesses(opening))) or _bare_name(directory, opening)
        spellings = [os.path.join(directory, spelling) for guess in guesses
                     for spelling in (guess, ntpath.basename(guess))]
        latest = formats.locate_all(dict.fromkeys(spellings))
        return StateFile(name, data, None, str(error), {}, latest)
    prefixes = relocation.prefixes(directory, written)
    meaning = dict(zip(prefixes, formats.locate_all(prefixes.values())))
    return StateFile(name, data, written, None, meaning, [meaning[written.latest]])


def _guesses(garbled: str) -> Iterator[str]:
    """What the file may mean to name as latest: each such line as typed, and as parsed alone."""
    for value in (value for listed, value in _FIELD.findall(garbled) if not listed):
        if value.count('"') == 1 and not value.endswith("\n"):
            continue  # The file breaks off here, so "model-1 may be the start of "model-12".
        yield value.split(" #")[0].strip(_AROUND_A_NAME)
        with contextlib.suppress(state.Garbled):
            yield state.parse(paths.raw("model_checkpoint_path:" + value)).latest


def _bare_name(directory: str, garbled: str) -> List[str]:
    """Somebody may have typed nothing but a checkpoint's name."""
    name = garbled.strip(_AROUND_A_NAME)
    is_a_name = 0 < len(name) < 200 and name.isprintable()
    return [name] if is_a_name and storage.exists(paths.join(directory, name + ".index")) else []


def _opening(directory: str, name: str) -> str:
    """The start of the file. Dropping NULs makes enough of UTF-16 legible."""
    path = paths.join(directory, name)
    found = storage.info(path)
    if found is None or found.kind != FILE or not found.size:  # Reading a pipe would hang.
        return ""
    data = storage.read(path, min(found.size, _OPENING_SIZE))
    return data.replace(b"\0", b"").decode("utf-8", "replace")
