"""Words for a job that cannot load what it asked for."""
import functools
import re
from typing import Hashable, Optional

from .._files import paths, storage
from .._log import warn_once
from . import formats, soundness, state
from .formats import bundle
from .record import MISSING
from .resuming import command

_LOOKED_AT = 20
_FILE_SUFFIX = re.compile(r"\.(index|meta|data-[0-9]{5}-of-[0-9]{5})\Z")


def failed_restore(prefix: str, is_data_loss: bool) -> Optional[str]:
    """The cause and the way out, if the files show them."""
    meant = _FILE_SUFFIX.sub("", prefix)
    if meant != prefix and soundness.check(formats.locate(meant)) is not MISSING:
        return f"{prefix} is one file of a checkpoint. Pass its prefix instead: {meant}"
    checkpoint = soundness.checked(formats.locate(prefix))
    if checkpoint.soundness.is_damaged:
        return (f"{prefix} cannot be restored: {checkpoint.soundness.problem}. To go on from the "
                f"newest whole checkpoint, run: {command('repair', checkpoint.directory)}")
    if checkpoint.soundness.is_whole and is_data_loss:
        return (f"the files of {prefix} have their full length, so its data may be corrupt. To go "
                "on from the newest checkpoint with good checksums, run: "
                f"{command('repair', checkpoint.directory)} --verify")
    return None


def explain_no_latest(directory: str) -> None:
    """Logs once why a directory that holds checkpoints has no latest."""
    try:
        if not storage.exists(paths.join(directory, state.DEFAULT_NAME)):
            # A job may poll, so the directory is listed again only when it has changed.
            _explain(directory, paths.identity(directory),
                     None if paths.is_remote(directory) else storage.info(directory))
    except OSError:
        pass


@functools.lru_cache(64)
def _explain(directory: str, *stamp: Optional[Hashable]) -> None:
    indexes = [name for name in storage.names(directory) if name.endswith(bundle.INDEX_SUFFIX)]
    prefixes = [paths.join(directory, name[:-len(bundle.INDEX_SUFFIX)]) for name in indexes]
    if any(soundness.check(formats.locate(one)).is_whole for one in prefixes[:_LOOKED_AT]):
        warn_once("%s holds whole checkpoints but no state file, so latest_checkpoint finds none. "
                  "To write one, run: %s", directory or ".", command("repair", directory))
