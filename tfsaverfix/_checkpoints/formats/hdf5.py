"""Keras's weights or models in HDF5. The format has no checksums for the data."""
import itertools
import re
from typing import Any

from ..record import OTHER_FILE, WHOLE, Soundness, damaged, unchecked

SIGNATURE = b"\x89HDF\r\n\x1a\n"
STRUCTURE_ONLY = Soundness("whole", "HDF5 has no checksums, so only its structure was checked")
_TRUNCATED = re.compile(r"truncated file: eof = ([0-9]+).*stored_eof = ([0-9]+)")


def check(file: Any, deep: bool) -> Soundness:
    try:
        import h5py
    except ImportError:
        return unchecked("reading HDF5 needs the package h5py")
    try:
        with h5py.File(file, "r") as root:
            if not len(root) and not len(root.attrs):
                return damaged("it holds nothing")
            if not _is_keras(root):
                return OTHER_FILE
            if deep:
                root.visititems(lambda _, item: _touch(item, h5py))
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
        if getattr(error, "errno", None):  # The disk failed, and not the file's content.
            raise
        sizes = _TRUNCATED.search(str(error))
        if sizes:
            return damaged(f"it is cut short by {int(sizes[2]) - int(sizes[1]):,} bytes")
        return damaged(f"it is unfinished or corrupt ({' '.join(str(error).split())})")
    return STRUCTURE_ONLY if deep else WHOLE


def _is_keras(root: Any) -> bool:
    """A data set has none of these marks."""
    # The older layout lists its layers in attributes, of the file or of one group.
    if "layer_names" in root.attrs or "layer_names0" in root.attrs or "model_weights" in root:
        return True
    # In the newer one, the model and each layer have a group of numbered variables.
    layers = root.get("layers")
    owners = [root, *itertools.islice(layers.values() if _is_group(layers) else [], 1)]
    return any(_is_group(one.get("vars")) and all(map(str.isdigit, one["vars"]))
               for one in owners if _is_group(one))


def _is_group(item: Any) -> bool:
    return hasattr(item, "keys")


def _touch(item: Any, h5py: Any) -> None:
    """Reads a tensor's last number, which fails if the data lies beyond the file's end."""
    if isinstance(item, h5py.Dataset) and item.size:
        item[(-1,) * len(item.shape)]
