"""Words for what is wrong with a file, whatever its format."""
from typing import Optional

from ..._files import storage

_LFS_POINTER = b"version https://git-lfs"
_LARGEST_LFS_POINTER = 1024


def obvious(path: str, size: int) -> Optional[str]:
    """Completes "The file ...", if it holds nothing of a checkpoint at all."""
    if size == 0:
        return "is empty"
    if size < _LARGEST_LFS_POINTER and storage.read(path, size).startswith(_LFS_POINTER):
        return "is a Git LFS pointer (run `git lfs pull`)"
    return None
