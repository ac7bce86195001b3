"""Paths and file operations, and what is known of one file. Only `remote` imports TensorFlow."""
import stat
from typing import NamedTuple

FILE, FOLDER, LINK = stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK
UNKNOWN = 0  # The directory's listing shows the name, but nothing else could be learned.


class Info(NamedTuple):
    size: int
    mtime: float  # 0 where the file system does not say.
    kind: int
