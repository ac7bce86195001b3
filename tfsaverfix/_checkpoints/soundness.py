"""The one answer to "would this checkpoint load?"."""
from .._files import paths, storage
from . import formats
from .formats import bundle
from .record import DATA, INDEX, Checkpoint, Progress, Soundness, unchecked


def check(checkpoint: Checkpoint, depth: str = INDEX,
          progress: Progress = lambda _: None) -> Soundness:
    """At the depth INDEX it reads no tensor. An outage or a lack of rights is never damage."""
    try:
        module = formats.module_of(checkpoint)
        verdict: Soundness = module.check(checkpoint)
        if depth == DATA and verdict.is_whole:
            verdict = module.check_data(checkpoint, progress)
    except OSError as error:
        name = paths.split(paths.text(error.filename))[1] if error.filename else checkpoint.name
        return unchecked(f"{name} cannot be read ({storage.cause(error)})", error)
    return verdict


def checked(checkpoint: Checkpoint) -> Checkpoint:
    """The record, with its soundness filled in."""
    return checkpoint._replace(soundness=check(checkpoint))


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
