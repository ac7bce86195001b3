"""Recent releases list the whole directory on every save, to report the checkpoint's size."""
from typing import Any, List

from .._checkpoints import formats, record
from .._files import paths, storage
from .wrapping import Function, Patch


def patches(module: Any) -> List[Patch]:
    name = "_get_checkpoint_size"
    return [Patch(module, name, checkpoint_size)] if hasattr(module, name) else []


def checkpoint_size(stock: Function, prefix: Any) -> int:
    # Stock reports 0 for a tensor or a URI.
    if not isinstance(prefix, str) or "://" in prefix:
        return 0
    checkpoint = record.at(*paths.split(prefix))
    try:
        files = map(checkpoint.path, formats.files_to_delete(checkpoint, ["meta"], []))
        return sum(info.size for info in map(storage.info, files) if info)
    except OSError:
        return 0
