"""The few file operations, on resolved paths.

Remote paths go through TensorFlow's file systems. Local ones mostly do not, because TensorFlow
cannot tell a link from a file and rounds times to seconds.
"""
import os
import stat
from typing import Iterator, List, NamedTuple, Optional, Tuple

from . import _atomic, _paths
from ._tensorflow import VERSION, errors, file_io

MISSING = (FileNotFoundError, NotADirectoryError, errors.NotFoundError)
# ValueError: a path with a NUL in it, or an error message from TensorFlow that is not UTF-8.
FAILURES = (OSError, ValueError, errors.OpError)


class Info(NamedTuple):
    size: int
    mtime: float  # 0 where the file system does not say.
    mode: int  # The stat.S_IF* kind: regular file, directory, link and so on.


def cause(error: BaseException) -> str:
    """The reason for a failure, in one line."""
    reason = getattr(error, "strerror", None) or getattr(error, "message", None) or error
    return " ".join(str(reason).split())


def exists(path: str) -> bool:
    if _paths.is_remote(path):
        return bool(file_io.file_exists(path))
    return os.path.exists(_paths.raw(path))


def info(path: str, follow_links: bool = False) -> Optional[Info]:
    try:
        if not _paths.is_remote(path):
            return _local_info(os.stat(_paths.raw(path), follow_symlinks=follow_links))
        found = file_io.stat(path)
    except MISSING:
        return None
    mode = stat.S_IFDIR if getattr(found, "is_directory", False) else stat.S_IFREG
    return Info(found.length, found.mtime_nsec / 1e9, mode)


def _local_info(found: os.stat_result) -> Info:
    return Info(found.st_size, found.st_mtime, stat.S_IFMT(found.st_mode))


def names(directory: str) -> List[str]:
    """The directory's entries, or none if it is missing."""
    try:
        if _paths.is_remote(directory):
            return [name.rstrip("/") for name in file_io.list_directory(directory)]
        return [name.decode("utf-8", "surrogateescape")
                for name in os.listdir(_paths.raw(directory))]
    except MISSING:
        return []


def scan(directory: str) -> Iterator[Tuple[str, Info]]:
    """The name and Info of each entry. Links are not followed."""
    if _paths.is_remote(directory):
        for name in names(directory):
            found = info(_paths.join(directory, name))
            if found:
                yield name, found
        return
    folder = _paths.raw(directory)
    # Sorted, so that a checkpoint's files lie together in memory: ext4's hash order is far slower.
    for raw in sorted(os.listdir(folder)):
        try:
            yield raw.decode("utf-8", "surrogateescape"), _local_info(os.lstat(folder + b"/" + raw))
        except FileNotFoundError:  # A running job removed it.
            pass


def read(path: str, count: int = -1, offset: int = 0) -> bytes:
    if _paths.is_remote(path):
        handle = file_io.FileIO(path, "rb" if VERSION >= (1, 0) else "r")
    else:
        handle = open(_paths.raw(path), "rb")
    with handle:
        if offset:
            handle.seek(offset)
        return bytes(handle.read(count))


def write(path: str, data: bytes) -> None:
    """Replaces the file in one step, or leaves it as it was."""
    if _paths.is_remote(path):
        file_io.atomic_write_string_to_file(path, data)
    else:
        _atomic.write(_paths.raw(path), data)


def copy(source: str, target: str) -> None:
    file_io.copy(_paths.raw(source), _paths.raw(target))


def remove(path: str) -> None:
    """Removes a file, or an empty directory if the path ends in a slash."""
    if not path.endswith("/"):
        file_io.delete_file(_paths.raw(path))
    elif not _paths.is_remote(path):
        os.rmdir(_paths.raw(path))
    elif not names(path):
        file_io.delete_recursively(path)
