"""Whether a disk has room. h5py does not survive a full one, so it must not be the one to tell."""
import errno
import os
import shutil
import sys

# Windows has an EDQUOT only for sockets, which reads "Unknown error".
_NO_ROOM = (errno.ENOSPC,) if sys.platform == "win32" else (errno.ENOSPC, errno.EDQUOT)


def can_grow(path: str, count: int) -> bool:
    """Whether the file can take that many more bytes. True also where nothing tells."""
    try:
        disk = shutil.disk_usage(os.path.dirname(path) or os.curdir)
        if disk.total and disk.free < count:  # A total of zero means that the mount does not say.
            return False
    except OSError:
        pass
    try:
        _reserve_and_release(path, count)
    except OSError as error:
        return not is_lacking(error)
    return True


def _reserve_and_release(path: str, count: int) -> None:
    """A quota shows only when the blocks are asked for."""
    if sys.platform == "linux":
        size = os.path.getsize(path)
        try:
            with open(path, "r+b") as file:  # NFS may object only when the file is closed.
                os.posix_fallocate(file.fileno(), size, count)
        finally:
            os.truncate(path, size)


def is_lacking(error: Exception) -> bool:
    """Whether the error is from a full disk or quota. h5py has the cause only in its message."""
    return any(getattr(error, "errno", None) == code or os.strerror(code) in str(error)
               for code in _NO_ROOM)
