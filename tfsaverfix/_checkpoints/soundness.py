"""The one answer to "would this checkpoint load?"."""
from .._files import paths, storage
from . import formats
from .formats import bundle
from .record import INDEX, Checkpoint, Soundness, unchecked


def check(checkpoint: Checkpoint, depth: str = INDEX) -> Soundness:
    """At the depth INDEX it reads no tensor. An outage or a lack of rights is never damage."""
    try:
        verdict: Soundness = formats.module_of(checkpoint).check(checkpoint, depth)
    except OSError as error:
        name = paths.split(paths.text(error.filename))[1] if error.filename else checkpoint.name
        return unchecked(f"{name} cannot be read ({storage.cause(error)})", error)
    return verdict


def checked(checkpoint: Checkpoint, depth: str = INDEX) -> Checkpoint:
    """The record, with its soundness filled in."""
    return checkpoint._replace(soundness=check(checkpoint, depth))


def may_load(checkpoint: Checkpoint) -> bool:
    """As check, for a long list: saying why one is dead may take a listing, and this does not."""
    if not paths.is_remote(checkpoint.directory) and _is_surely_absent(checkpoint):
        return False
    return check(checkpoint).may_load


def _is_surely_absent(checkpoint: Checkpoint) -> bool:
    try:
        return not (storage.info(checkpoint.prefix + bundle.INDEX_SUFFIX)
                    or formats.exists(checkpoint))
    except OSError:
        return False
