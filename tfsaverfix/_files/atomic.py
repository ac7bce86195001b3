"""Replaces a local file in one step."""
import contextlib
import os
import stat
from typing import Callable

from . import durable


def temporary_suffix() -> str:
    """As TensorFlow's own, so that after a kill the file counts as a leftover."""
    return ".tmp" + os.urandom(16).hex()


def write(path: bytes, data: bytes, last_check: Callable[[], None] = lambda: None) -> None:
    """Leaves the file as it was on any failure. Keeps its mode and, if allowed, its owner."""
    temporary = path + temporary_suffix().encode()
    try:
        with open(temporary, "xb") as handle:
            with contextlib.suppress(OSError):  # There may be no old file, or no right to chown.
                old = os.stat(path)
                os.chmod(temporary, stat.S_IMODE(old.st_mode))
                os.chown(temporary, old.st_uid, old.st_gid)
            handle.write(data)
        durable.sync_file(temporary)
        last_check()
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)
