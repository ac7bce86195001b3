"""Recent releases list the whole directory on every save, to report the checkpoint's size."""
from typing import Any, List

from .. import _checkpoint, _paths, _storage
from .._wrapping import Function, Patch


def patches(module: Any) -> List[Patch]:
    name = "_get_checkpoint_size"
    return [Patch(module, name, checkpoint_size)] if hasattr(module, name) else []


def checkpoint_size(stock: Function, prefix: Any) -> int:
    # Stock reports 0 for a tensor or a URI.
    if not isinstance(prefix, str) or "://" in prefix:
        return 0
    checkpoint = _checkpoint.Checkpoint(*_paths.split(prefix))
    try:
        names = _checkpoint.files(checkpoint, _checkpoint.version_on_disk(checkpoint), ["meta"])
        return sum(one.size for one in map(_storage.info, map(checkpoint.path, names)) if one)
    except _storage.FAILURES:
        return 0
