"""The `checkpoint` state file: reading it, and what its entries mean."""
import functools
import ntpath
import os
import shlex
import stat
from typing import Any, Dict, List, Optional

from google.protobuf import text_format

from . import _checkpoint, _paths, _storage
from ._checkpoint import Checkpoint
from ._log import warn
from ._tensorflow import CheckpointState

DEFAULT_NAME = "checkpoint"
SIZE_LIMIT = 64 << 20
HAS_TIMESTAMPS = "last_preserved_timestamp" in CheckpointState.DESCRIPTOR.fields_by_name

State = Any  # TensorFlow's CheckpointState message.


class Unreadable(ValueError):
    """The state file is there, but says nothing that can be used."""


class NotRead(Unreadable):
    """It is too large, or no file at all, and TensorFlow should not try it either."""


def read(path: str) -> Optional[State]:
    """The state file as written, or None if there is none."""
    directory, name = _paths.split(path)
    try:
        resolved = _paths.join(_paths.resolve(directory), name)
        found = _storage.info(resolved, follow_links=True)
        if found is None:
            return None
        if found.mode != stat.S_IFREG:
            raise NotRead("it is not a file")
        if found.size > SIZE_LIMIT:
            raise NotRead("it is larger than 64 MiB")
        state = text_format.Merge(_storage.read(resolved).decode("utf-8-sig"), CheckpointState())
    except Unreadable:
        raise
    except _storage.MISSING:
        return None
    except UnicodeError:
        raise Unreadable("it is not UTF-8 text") from None
    except _storage.FAILURES + (text_format.ParseError,) as error:
        raise Unreadable(_storage.cause(error)[:200].rstrip(".")) from error
    if not state.model_checkpoint_path:
        raise Unreadable("it names no latest checkpoint" if state.ListFields() else "it is empty")
    return state


def serialize(state: State) -> bytes:
    return bytes(text_format.MessageToString(state).encode("utf-8"))


def timestamps(state: State) -> List[float]:
    """One time for each listed checkpoint, or none at all."""
    times = list(state.all_model_checkpoint_timestamps) if HAS_TIMESTAMPS else []
    return times if len(times) == len(state.all_model_checkpoint_paths) else []


def load(directory: str, name: Optional[str] = None) -> Optional[State]:
    """The state, with each entry turned into a prefix that can be used from here."""
    path = os.path.join(directory, name or DEFAULT_NAME)
    try:
        state = read(path)
    except Unreadable as error:
        raise type(error)("cannot use the state file {}: {}. To rebuild {}, run: {}".format(
            path, error, DEFAULT_NAME, "tfsaverfix repair " + shlex.quote(directory or "."))
        ) from None
    if state is not None:
        meaning = prefixes(directory, state)
        state.model_checkpoint_path = meaning[state.model_checkpoint_path]
        listed = state.all_model_checkpoint_paths
        listed[:] = [meaning[entry] for entry in listed]
    return state


def entries(state: State) -> List[str]:
    """The listed entries, then the latest, which is usually the last of them again."""
    return list(state.all_model_checkpoint_paths) + [state.model_checkpoint_path]


def prefixes(directory: str, state: State) -> Dict[str, str]:
    """What each entry means: a checkpoint beside the state file, if it can be one."""
    meaning = _as_written(directory, state)
    places = locate_all(meaning)
    home = _paths.resolve(_paths.split(os.path.join(directory, DEFAULT_NAME))[0])
    listed = {entry: places[entry] for entry in state.all_model_checkpoint_paths}
    folders = {folder for folder, _ in listed.values()}
    taken = {name for folder, name in listed.values() if folder == home}
    one_saver_writes_both = functools.lru_cache(None)(lambda folder: _lists(folder, home))
    # A Saver with a directory for each epoch lists one name many times. The newest is this one.
    for entry in dict.fromkeys(reversed(entries(state))):
        folder, name = places[entry]
        if folder == home and "\\" not in name:
            continue
        typed = entry not in listed
        namesake = next((one for one in (name, ntpath.basename(name))
                         if (typed or one not in taken) and _exists(home, one)), None)
        if namesake is None:
            continue
        # None of these is the trace of a move or a copy.
        intended = (folder == home or folder.startswith(_paths.join(home, ""))
                    or (typed and folders and folder not in folders)
                    or (home in folders and one_saver_writes_both(folder)))
        if not (intended and _exists(folder, name)):
            meaning[entry] = os.path.join(directory, namesake)
            taken.update([] if typed else [namesake])
    return meaning


def _as_written(directory: str, state: State) -> Dict[str, str]:
    return {entry: entry if _paths.is_absolute(entry) else os.path.join(directory, entry)
            for entry in entries(state)}


def locate_all(meaning: Dict[str, str]) -> Dict[str, Checkpoint]:
    """Resolves each directory once, since a list may be long."""
    split = {entry: _paths.split(prefix) for entry, prefix in meaning.items()}
    resolved = {folder: _paths.resolve(folder) for folder in {one[0] for one in split.values()}}
    return {entry: Checkpoint(resolved[folder], name) for entry, (folder, name) in split.items()}


def _lists(folder: str, other: str) -> bool:
    """Whether a local folder's state file points into the other. An original's never does."""
    try:
        state = None if _paths.is_remote(folder) else read(_paths.join(folder, DEFAULT_NAME))
    except Unreadable:
        return False
    return state is not None and any(
        one.directory == other for one in locate_all(_as_written(folder, state)).values())


def _exists(directory: str, name: str) -> bool:
    """Stricter than TensorFlow, to which any file or folder of that name is a checkpoint."""
    checkpoint = Checkpoint(directory, name)
    try:
        marker = _checkpoint.marker(checkpoint)
        return marker is not None and (marker != checkpoint.prefix or _checkpoint.is_table(marker))
    except _storage.FAILURES:
        return False


def load_for_resuming(directory: str, name: Optional[str] = None) -> Optional[State]:
    """As load, but a damaged newest checkpoint gives way to the newest whole one in the list."""
    state = load(directory, name)
    for _ in range(10):
        if state is None or not _is_damaged(state.model_checkpoint_path):
            return state
        # A running job may have moved on, and deleted it, since the state was read.
        state, earlier = load(directory, name), state
        if state == earlier:
            _fall_back(state)
            break
    return state


def _fall_back(state: State) -> None:
    listed = list(state.all_model_checkpoint_paths)
    # TensorFlow always lists the latest last. Any other latest was typed by hand, and stands.
    if listed[-1:] != [state.model_checkpoint_path]:
        return
    # So does a name with no file, and unlike all the others: it was mistyped.
    *earlier, newest = map(_checkpoint.locate, listed)
    if newest.series not in {one.series for one in earlier} and not _checkpoint.any_file(newest):
        return
    whole = next((prefix for prefix in reversed(listed[:-1]) if not _is_damaged(prefix)), None)
    if whole is not None:
        warn("the newest checkpoint %s lacks its index or a shard; using %s instead",
             state.model_checkpoint_path, whole)
        state.model_checkpoint_path = whole


def _is_damaged(prefix: str) -> bool:
    try:
        return not _checkpoint.is_whole(_checkpoint.locate(prefix))
    except _storage.FAILURES:  # An outage or a lack of rights is no reason to go back in time.
        return False


def existing_checkpoints(directory: _paths.AnyPath, name: Optional[str]) -> Optional[List[str]]:
    try:
        state = load(_paths.text(directory), name)
    except Unreadable as error:  # A plain one, which any process can unpickle.
        raise ValueError(str(error)) from None
    if state is None:
        return None
    found: Dict[Checkpoint, str] = {}
    for prefix in dict.fromkeys(entries(state)):
        checkpoint = _checkpoint.locate(prefix)
        if _checkpoint.exists(checkpoint):
            found.setdefault(checkpoint, prefix)
        else:
            warn("the listed checkpoint %s is missing", prefix)
    return list(found.values())
