"""Finding, dating and removing checkpoints by their literal paths."""
import os
from typing import Any, Dict, List, Optional

from .. import _checkpoint, _paths, _state, _storage, _tensorflow
from .._log import warn
from .._wrapping import Function, Patch


def patches() -> List[Patch]:
    module = _tensorflow.management
    in_later_releases: Dict[str, Function] = {
        "checkpoint_exists_internal": checkpoint_exists, "remove_checkpoint": remove_checkpoint}
    return [
        Patch(module, "get_checkpoint_state", get_checkpoint_state),
        Patch(module, "latest_checkpoint", latest_checkpoint),
        Patch(module, "checkpoint_exists", checkpoint_exists),
        Patch(module, "get_checkpoint_mtimes", get_checkpoint_mtimes),
        Patch(module, "_prefix_to_checkpoint_path", prefix_to_pattern),
    ] + [Patch(module, name, wrapper)
         for name, wrapper in in_later_releases.items() if hasattr(module, name)]


def get_checkpoint_state(stock: Function, checkpoint_dir: Any,
                         latest_filename: Optional[str] = None) -> Any:
    directory = _paths.text(checkpoint_dir)
    try:
        return _state.load_for_resuming(directory, latest_filename)
    except _state.Unreadable as error:
        warn("%s", error)
        # Callers rely on stock's answer: an exception for some faults, None for others.
        return None if isinstance(error, _state.NotRead) else stock(directory, latest_filename)


def latest_checkpoint(stock: Function, checkpoint_dir: Any,
                      latest_filename: Optional[str] = None) -> Optional[str]:
    missing = None
    while True:  # A running job may delete the latest just after the state file named it.
        state = _tensorflow.management.get_checkpoint_state(checkpoint_dir, latest_filename)
        if not state or not state.model_checkpoint_path:
            return None
        prefix: str = state.model_checkpoint_path
        if prefix == missing:
            warn("the state file in %s names %s, which does not exist", checkpoint_dir, prefix)
            return None
        if _checkpoint.exists(_checkpoint.locate(prefix)):
            return prefix
        missing = prefix


def checkpoint_exists(stock: Function, checkpoint_prefix: Any) -> bool:
    checkpoint = _checkpoint.locate(checkpoint_prefix)
    # Programs ask this of their directory. Stock 2.x says yes to "run/" as it does to "run".
    if checkpoint.name in ("", ".", "..") and _tensorflow.VERSION >= (2,):
        return bool(checkpoint_prefix) and _storage.exists(checkpoint.prefix)
    return _checkpoint.exists(checkpoint)


def get_checkpoint_mtimes(stock: Function, checkpoint_prefixes: Any) -> List[float]:
    times = (_checkpoint.mtime(_checkpoint.locate(prefix)) for prefix in checkpoint_prefixes)
    return [time for time in times if time is not None]


def remove_checkpoint(stock: Function, checkpoint_prefix: Any,
                      checkpoint_format_version: int = _checkpoint.V2,
                      meta_graph_suffix: str = "meta") -> None:
    checkpoint = _checkpoint.locate(checkpoint_prefix)
    names = _checkpoint.files(checkpoint, checkpoint_format_version, [meta_graph_suffix],
                              _checkpoint.shard_counts(_storage.names(checkpoint.directory)))
    failures = _checkpoint.delete(checkpoint.directory, names)
    if failures:  # The caller asked for this deletion, and stock raises too.
        raise next(iter(failures.values()))


def prefix_to_pattern(stock: Function, prefix: Any, format_version: int) -> str:
    """People's own helpers hand the result to a glob, so it must match this prefix alone."""
    path = _paths.text(prefix)
    if _paths.is_remote(path):
        path = _checkpoint.locate(path).prefix
    else:
        path = _paths.tidy(path)
    stem, shards = _checkpoint.split_shard_pattern(path)
    if _tensorflow.VERSION < (1, 4) and _paths.glob_characters(stem):
        stem = stem if _paths.is_absolute(stem) else os.path.abspath(stem)  # Else no escape works.
    # Not through stock, which with the source patches would escape it again.
    suffix = _checkpoint.INDEX if format_version == _checkpoint.V2 else ""
    return _paths.escape(stem) + shards + suffix
