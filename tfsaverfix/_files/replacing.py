"""Lets a writer that would overwrite a local file replace it in one step instead.

Where that would differ from overwriting in any other way, the writer overwrites as it always did.
"""
import contextlib
import errno
import os
import shutil
import stat
import sys
from typing import Callable, Optional

from .._log import warn
from . import atomic, durable, sharing

if sys.platform == "win32":
    from . import windows

    _NO_ROOM = (errno.ENOSPC,)  # Its EDQUOT is for sockets, and reads "Unknown error".
else:
    _NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_SPARE_BYTES = 64 << 10


class Declined(Exception):
    """Nothing has changed, and the caller should write in place."""


def replace(path: str, write: Callable[[str], object], sync: bool) -> None:
    """`write` gets the path of a temporary file."""
    target = os.path.realpath(path) if os.path.islink(path) else path
    temporary = target + atomic.temporary_suffix()
    try:
        old = _prepare(target, temporary)
        try:
            write(temporary)
            if sync and old:
                _sync(temporary, target)
        except Exception as error:
            if old and _is_lack_of_room(error):
                raise Declined from None
            raise
        try:
            sharing.patiently(os.replace, temporary, target)
        except OSError:  # As when the file is a mount point, or on Windows is held open.
            raise Declined from None
    finally:
        with contextlib.suppress(OSError):
            os.truncate(temporary, 0)  # A failed writer may still hold it open.
        with contextlib.suppress(OSError):
            os.remove(temporary)


def _prepare(target: str, temporary: str) -> Optional[os.stat_result]:
    """Gives the temporary file the old one's rights. Returns the old one's status, if it exists."""
    try:
        old = os.stat(target) if os.path.lexists(target) else None
        if old and not _can_be_replaced(target, old):
            raise Declined
        open(temporary, "xb").close()
        if old is None:
            os.remove(temporary)  # On ext4, writing over even an empty file is slower.
            return None
        _copy_rights(target, old, temporary)
    except (OSError, ValueError):
        raise Declined from None
    return old


def _copy_rights(target: str, old: os.stat_result, temporary: str) -> None:
    if sys.platform == "win32":
        windows.copy_access_list(os.fsencode(target), os.fsencode(temporary))
    else:
        new = os.stat(temporary)
        if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
            os.chown(temporary, old.st_uid, old.st_gid)
        shutil.copystat(target, temporary)  # The mode, and on Linux any access list.
        os.utime(temporary)


def _can_be_replaced(target: str, old: os.stat_result) -> bool:
    """Not a device, a file with another name, one that is write-protected, or without room."""
    if not stat.S_ISREG(old.st_mode) or old.st_nlink > 1 or not os.access(target, os.W_OK):
        return False
    return shutil.disk_usage(os.path.dirname(target) or os.curdir).free > old.st_size + _SPARE_BYTES


def _is_lack_of_room(error: Exception) -> bool:
    # h5py has the cause only in its message.
    return any(getattr(error, "errno", None) == code or os.strerror(code) in str(error)
               for code in _NO_ROOM)


def _sync(temporary: str, target: str) -> None:
    try:
        sharing.patiently(durable.sync_file, os.fsencode(temporary))
    except OSError as error:
        if _is_lack_of_room(error):
            raise
        # The program counts on finding the new file there, so the old one moves aside.
        with contextlib.suppress(OSError):
            os.replace(target, target + ".unsynced-backup")
            warn("%s cannot be synced (%s); the file before it is kept as %s.unsynced-backup",
                 target, error.strerror, target)
