"""One module for each format. Each has the functions `files`, `check` and `check_data`."""
import contextlib
from typing import Any, Dict, Iterable, List, Optional

from ..._files import paths, storage
from ..._files.info import FILE, FOLDER, Info
from .. import record
from ..record import BUNDLE, KERAS, SAVED_MODEL, V1, Checkpoint
from . import bundle, keras, saved_model, v1

_MODULES: Dict[str, Any] = {BUNDLE: bundle, V1: v1, KERAS: keras, SAVED_MODEL: saved_model}


def format_of(checkpoint: Checkpoint) -> str:
    """Unless the record says otherwise, one of the two that TensorFlow restores from."""
    if checkpoint.format:
        return checkpoint.format
    if checkpoint.stem != checkpoint.name:
        return V1
    if not storage.exists(checkpoint.prefix + bundle.INDEX_SUFFIX) and v1.is_one(checkpoint.prefix):
        return V1
    return BUNDLE


def recognised(checkpoint: Checkpoint) -> Checkpoint:
    """The record with its format, which may be any."""
    found = format_of(checkpoint)
    if found == BUNDLE and not storage.exists(checkpoint.prefix + bundle.INDEX_SUFFIX):
        bare = storage.info(checkpoint.prefix)
        kind = bare.kind if bare else None
        if kind == FOLDER and storage.exists(paths.join(checkpoint.prefix, saved_model.GRAPH)):
            found = SAVED_MODEL
        elif kind == FILE and (checkpoint.name.endswith(keras.SUFFIXES)
                               or keras.is_hdf5(checkpoint.prefix)):
            found = KERAS
    return checkpoint._replace(format=found)


def meant_by(path: str) -> Checkpoint:
    """For a path in any format. A folder's may end in a slash, and so may a V2 prefix."""
    followed = paths.as_the_system_reads(path)
    if followed != path and recognised(locate(followed)).format == KERAS:
        path = followed
    checkpoint = locate(path)
    if not checkpoint.name and not storage.exists(path + bundle.INDEX_SUFFIX):
        checkpoint = locate(checkpoint.directory)
    return recognised(checkpoint)


def module_of(checkpoint: Checkpoint) -> Any:
    return _MODULES[format_of(checkpoint)]


def files(checkpoint: Checkpoint, suffixes: Iterable[str] = (),
          stale_counts: Iterable[int] = ()) -> List[str]:
    """The names of the checkpoint's files, in the order to delete them. Some may not exist.

    `suffixes` adds companions such as the meta graph. `stale_counts` adds the shards that an
    earlier save under the same name left, if it had one of these counts.
    """
    companions = [checkpoint.stem + "." + suffix for suffix in suffixes]
    module = module_of(checkpoint)
    own: List[str] = module.files(checkpoint)
    stale = bundle.stale_shards(checkpoint, own, stale_counts) if module is bundle else []
    return companions + stale + own


def marker(checkpoint: Checkpoint) -> Optional[str]:
    """The path of the file by which TensorFlow holds that the checkpoint exists."""
    index = checkpoint.prefix + bundle.INDEX_SUFFIX
    if storage.exists(index):
        return index
    return next(filter(storage.exists, map(checkpoint.path, v1.files(checkpoint))), None)


def exists(checkpoint: Checkpoint) -> bool:
    return marker(checkpoint) is not None


def marker_info(checkpoint: Checkpoint) -> Optional[Info]:
    """Its size and time tell one save of a name from the next."""
    path = marker(checkpoint)
    return storage.info(path) if path else None


def any_file(checkpoint: Checkpoint) -> Optional[Info]:
    """Of the index, or else of a shard. One that a kill left half deleted still has a file."""
    return marker_info(checkpoint) or next(
        filter(None, map(storage.info, map(checkpoint.path, files(checkpoint)))), None)


def locate(prefix: paths.AnyPath) -> Checkpoint:
    """The record for a prefix as a program passes it."""
    (checkpoint,) = record.at([paths.text(prefix)])
    return where_stored(checkpoint)


def where_stored(checkpoint: Checkpoint) -> Checkpoint:
    """A Saver writes "scheme://run//model" as "run/model", beside the state file that names it."""
    if not paths.is_remote(checkpoint.directory):
        return checkpoint
    literal = checkpoint._replace(directory=paths.as_stored(checkpoint.directory))
    tidied = checkpoint._replace(directory=paths.split(paths.tidy(checkpoint.prefix))[0])
    with contextlib.suppress(OSError):  # The caller meets an outage again, and can report it.
        if tidied != literal and not exists(literal) and exists(tidied):
            return tidied
    return literal
