"""Replaces a local file in one step."""
import contextlib
import os
import stat
import sys
from typing import Callable

from . import durable, sharing

if sys.platform == "win32":
    from . import windows


def temporary_suffix() -> str:
    """As TensorFlow's own, so that after a kill the file counts as a leftover."""
    return ".tmp" + os.urandom(16).hex()


def write(path: bytes, data: bytes, last_check: Callable[[], None] = lambda: None) -> None:
    """Leaves the file as it was on any failure. Keeps its mode and, if allowed, its owner."""
    temporary = path + temporary_suffix().encode()

    def commit() -> None:
        last_check()
        os.replace(temporary, path)

    try:
        with open(temporary, "xb") as handle:
            with contextlib.suppress(OSError):  # There may be no old file, or no right to chown.
                _copy_rights(path, temporary)
            handle.write(data)
        sharing.patiently(durable.sync_file, temporary)
        sharing.patiently(commit)
    finally:
        with contextlib.suppress(FileNotFoundError):
            sharing.patiently(os.remove, temporary)


def _copy_rights(source: bytes, target: bytes) -> None:
    if sys.platform == "win32":
        windows.copy_access_list(source, target)
    else:
        old = os.stat(source)
        os.chmod(target, stat.S_IMODE(old.st_mode))
        os.chown(target, old.st_uid, old.st_gid)
