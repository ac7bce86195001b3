"""Gets a new state file onto the disk before it replaces the old one.

TensorFlow writes it under a temporary name, and renames that. A rename can reach the disk sooner
than the text does. After a power cut, no look-up would then find the checkpoint that was synced.
"""
import contextlib
import threading
from typing import Any, Iterator, List

from .._files import paths
from .._retention import syncing
from . import tensorflow_modules as tf
from .wrapping import Function, Patch

_thread = threading.local()


def patches() -> List[Patch]:
    return [Patch(tf.file_io, "rename", rename, aliases=("Rename",))]


@contextlib.contextmanager
def state_file(is_wanted: bool) -> Iterator[None]:
    """Goes around the code that writes one. Only a job that deletes should pay for the sync."""
    outer = getattr(_thread, "is_wanted", False)  # A signal handler may have interrupted a save.
    _thread.is_wanted = is_wanted
    try:
        yield
    finally:
        _thread.is_wanted = outer


def rename(stock: Function, *args: Any, **kwargs: Any) -> Any:
    """It names no parameter, so that it also fits a program's own replacement."""
    source = args[0] if args else kwargs.get("oldname")
    if source and getattr(_thread, "is_wanted", False):
        syncing.secure_state(paths.text(source))
    return stock(*args, **kwargs)
