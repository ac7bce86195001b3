"""File operations on a local disk.

They bypass TensorFlow, which cannot tell a link from a file and rounds times to seconds.
"""
import contextlib
import os
import stat
from typing import Callable, Dict, Iterator, List

from . import atomic, paths
from .info import Info


def exists(path: str) -> bool:
    return os.path.exists(paths.native(path))


def info(path: str, follow_links: bool) -> Info:
    found = os.stat(paths.native(path), follow_symlinks=follow_links)
    return Info(found.st_size, found.st_mtime, stat.S_IFMT(found.st_mode))


def names(directory: str) -> List[str]:
    return [name.decode("utf-8", "surrogateescape") for name in os.listdir(paths.native(directory))]


def scan(directory: str) -> Dict[str, Info]:
    folder = os.path.join(paths.native(directory), b"")
    infos = {}
    # Sorted, so that a checkpoint's files lie together in memory: ext4's hash order is far slower.
    for name in sorted(os.listdir(folder)):
        try:
            found = os.lstat(folder + name)
        except FileNotFoundError:  # A running job removed it.
            continue
        infos[name.decode("utf-8", "surrogateescape")] = Info(
            found.st_size, found.st_mtime, stat.S_IFMT(found.st_mode))
    return infos


@contextlib.contextmanager
def reading(path: str) -> Iterator[Callable[[int, int], bytes]]:
    with open(paths.native(path), "rb", buffering=0) as handle:
        def read(offset: int, count: int) -> bytes:
            handle.seek(offset)
            data = handle.read(count)
            # An unbuffered read may return less than the file has.
            return data + read(offset + len(data), count - len(data)) if (
                0 < len(data) < count) else data

        yield read


def write(path: str, data: bytes, last_check: Callable[[], None]) -> None:
    atomic.write(paths.native(path), data, last_check)


def remove(path: str) -> None:
    os.unlink(paths.native(path))


def remove_empty_folder(path: str) -> None:
    os.rmdir(paths.native(path))
