"""The save that this thread is in the middle of, for the steps inside it that are patched too."""
import contextlib
import threading
from typing import Any, Iterator, Optional

from .._checkpoints import state


class Save:
    def __init__(self, owner: Any, state_name: str = state.DEFAULT_NAME):
        self.owner = owner  # A Saver, a manager, a tf.train.Checkpoint or a callback.
        self.state_name = state_name
        self.overwrites = False  # It replaces a whole checkpoint of the same name.


_thread = threading.local()


def current() -> Optional[Save]:
    save: Optional[Save] = getattr(_thread, "save", None)
    return save


@contextlib.contextmanager
def under_way(save: Save) -> Iterator[None]:
    outer = current()  # A signal handler may have interrupted another save.
    _thread.save = save
    try:
        yield
    finally:
        _thread.save = outer
