"""Replaces a local file in one step. Needs no TensorFlow."""
import contextlib
import os
import stat
import uuid


def write(path: bytes, data: bytes) -> None:
    """Leaves the file as it was on any failure. Keeps its mode and, if allowed, its owner."""
    # Named as TensorFlow's are, so that after a kill it counts as a leftover.
    temporary = path + b".tmp" + uuid.uuid4().hex.encode()
    try:
        with open(temporary, "xb") as handle:
            with contextlib.suppress(OSError):  # There may be no old file, or no right to chown.
                old = os.stat(path)
                os.chmod(temporary, stat.S_IMODE(old.st_mode))
                os.chown(temporary, old.st_uid, old.st_gid)
            handle.write(data)
            handle.flush()
            os.fsync(handle.fileno())
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)
