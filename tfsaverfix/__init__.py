"""Makes TensorFlow's checkpoint retention and look-up work. Importing it installs the fixes."""
from ._fixes.installing import install, status, uninstall

TYPE_CHECKING = False  # Importing typing would cost a good part of the import's time.
if TYPE_CHECKING:
    from typing import List, Optional

    from ._files.paths import AnyPath

__all__ = ["get_all_checkpoints", "install", "status", "uninstall"]


def get_all_checkpoints(
    directory: "AnyPath", latest_filename: "Optional[str]" = None
) -> "Optional[List[str]]":
    """Returns the checkpoints that the directory's state file lists and that exist, oldest first.

    Logs each missing one. Returns None if there is no state file, and raises ValueError if there
    is one that cannot be read.
    """
    from ._checkpoints import resuming
    from ._files import paths

    return resuming.existing_checkpoints(paths.text(directory), latest_filename)


del TYPE_CHECKING
install()
