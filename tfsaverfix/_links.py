"""Plain names for checkpoints whose own path TensorFlow's C++ readers would take for a pattern.

The links live in a temporary directory until the process ends, because readers and deferred
restores open files long after the call that named them.
"""
import atexit
import hashlib
import os
import shutil
import tempfile
import threading
from typing import Dict

from . import _checkpoint, _paths, _storage
from ._checkpoint import Checkpoint

_roots: Dict[int, str] = {}  # By process: a forked child may outlive its parent's directory.
_lock = threading.Lock()


def plain_prefix(checkpoint: Checkpoint) -> str:
    stem, shards = _checkpoint.split_shard_pattern(checkpoint.name)
    with _lock:
        if not _paths.glob_characters(stem):
            return os.path.join(_link(checkpoint.directory, _alias(checkpoint.directory)),
                                checkpoint.name)
        folder = _alias(checkpoint.path(stem))
        os.makedirs(_paths.raw(folder), exist_ok=True)
        alias = os.path.join(folder, "checkpoint")
        # The bare name too: Keras tells a SavedModel or an HDF5 file by the reader's error for it.
        for name in _checkpoint.files(checkpoint, _checkpoint.version_on_disk(checkpoint)) + [stem]:
            if _storage.exists(checkpoint.path(name)):
                _link(checkpoint.path(name), alias + name[len(stem):])
        return alias + shards


def _alias(path: str) -> str:
    return os.path.join(_root(), hashlib.sha256(_paths.raw(path)).hexdigest()[:20])


def _link(target: str, link: str) -> str:
    if not os.path.islink(_paths.raw(link)):
        os.symlink(_paths.raw(target), _paths.raw(link))
    return link


def _root() -> str:
    process = os.getpid()
    if not os.path.isdir(_roots.get(process, "")):  # A cleaner may empty /tmp during a long run.
        characters = _paths.glob_characters(tempfile.gettempdir())
        if characters:
            raise ValueError(
                f"tfsaverfix needs a temporary directory without {characters!r} in its path; "
                f"set TMPDIR to another than {tempfile.gettempdir()}")
        _roots[process] = tempfile.mkdtemp(prefix="tfsaverfix-links-")
    return _roots[process]


@atexit.register
def _remove_links() -> None:
    if os.getpid() in _roots:
        shutil.rmtree(_roots[os.getpid()], ignore_errors=True)  # It follows no link.
