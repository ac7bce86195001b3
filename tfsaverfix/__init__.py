"""Makes TensorFlow's checkpoint retention and look-up work. Importing it installs the fixes."""
from ._fixes.installing import install, status, uninstall

TYPE_CHECKING = False  # Importing typing would cost a good part of the import's time.
if TYPE_CHECKING:
    from typing import List, Optional

    from ._files.paths import AnyPath

__all__ = ["get_all_checkpoints", "install", "latest_checkpoint", "pin", "status", "uninstall",
           "unpin"]


def latest_checkpoint(directory: "AnyPath", series: "Optional[str]" = None) -> "Optional[str]":
    """Returns the newest whole checkpoint, in TensorFlow's or Keras's formats, or None.

    It needs no state file. Without one, it raises ValueError if the directory holds several
    series. `series` chooses one, by a name such as "model" or a template such as "cp-{step}.keras".
    """
    from ._checkpoints import finding

    return finding.latest(directory, series)


def get_all_checkpoints(directory: "AnyPath", latest_filename: "Optional[str]" = None,
                        unlisted: bool = False) -> "Optional[List[str]]":
    """Returns the checkpoints that the directory's state file lists and that exist, oldest first.

    `unlisted=True` adds the other whole checkpoints of the latest's series. Logs each missing one.
    Returns None if there is no state file, and raises ValueError if one cannot be read.
    """
    from ._checkpoints import finding

    return finding.all_checkpoints(directory, latest_filename, unlisted)


def pin(path: "AnyPath") -> None:
    """Keeps retention and `prune` from deleting a checkpoint, by an empty file PATH.keep.

    Raises FileNotFoundError if there is no such checkpoint.
    """
    from ._checkpoints import pins

    pins.pin(path)


def unpin(path: "AnyPath") -> None:
    """Removes the pin, if there is one."""
    from ._checkpoints import pins

    pins.unpin(path)


del TYPE_CHECKING
install()
