"""A pin is an empty file, PREFIX.keep. Retention and `prune` spare the checkpoint beside it."""
import errno

from .._files import FOLDER, paths, storage
from . import formats, series
from .record import MISSING, Checkpoint

SUFFIX = ".keep"
REASON = "pinned"


def is_pinned(checkpoint: Checkpoint) -> bool:
    """One that cannot be ruled out counts."""
    try:
        return storage.has_entry(checkpoint.directory, checkpoint.stem + SUFFIX)
    except OSError:
        return True


def pin(path: paths.AnyPath) -> None:
    checkpoint = _meant_by(path)
    before = formats.check(checkpoint)
    if before is MISSING or _is_a_mere_folder(checkpoint):
        raise FileNotFoundError(errno.ENOENT, "there is no such checkpoint", path)
    storage.touch(checkpoint.path(checkpoint.stem + SUFFIX))
    if before.may_load and not formats.check(checkpoint).may_load:
        unpin(path)
        raise FileNotFoundError(errno.ENOENT, "a job has just deleted this checkpoint", path)


def unpin(path: paths.AnyPath) -> bool:
    """Returns whether there was a pin."""
    checkpoint = _meant_by(path)
    was_pinned = is_pinned(checkpoint)
    for error in storage.remove(checkpoint.directory, [checkpoint.stem + SUFFIX]).values():
        raise error
    return was_pinned


def _meant_by(path: paths.AnyPath) -> Checkpoint:
    """A shell completes a prefix to the name of one of its files, or of its pin."""
    text = paths.text(path)
    text = text[:-len(SUFFIX)] if text.endswith(SUFFIX) else series.without_file_suffix(text)
    return formats.recognise(text)


def _is_a_mere_folder(checkpoint: Checkpoint) -> bool:
    found = storage.info(checkpoint.prefix)
    return checkpoint.format is None and found is not None and found.kind == FOLDER
