"""Gets local files onto the disk. TensorFlow never does: its Sync only flushes a buffer."""
import errno
import os

# The file system has no way to sync, or has nothing to sync.
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EROFS}


def sync_file(path: bytes) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def sync_directory(path: bytes) -> None:
    """Makes the names in it last."""
    try:
        sync_file(path)
    except PermissionError:  # A directory may be writable, yet not readable.
        pass
