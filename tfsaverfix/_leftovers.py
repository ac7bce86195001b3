"""The temporary files that a killed save leaves behind."""
import re
import stat
import time
from typing import List, NamedTuple, Optional

from . import _checkpoint, _paths, _storage
from ._log import warn

QUIET_SECONDS = 600  # What was touched more recently may belong to a save under way.

_SHARD = r"-[0-9]{5}-of-[0-9]{5}"
_BUNDLE_FILE = r"(?:\.index|\.data%s)" % _SHARD
_TEMPSTATE = r"\.tempstate[0-9]{1,20}"
_PART = re.compile(r"part%s%s(?:%s)?" % (_SHARD, _BUNDLE_FILE, _TEMPSTATE))
_TEMPORARY = re.compile(
    r"(?P<folder>.*)_temp(?:_[0-9a-f]{32})?"
    r"|(?P<replaced>.+)\.tmp[0-9a-f]{32}"
    r"|(?P<saved>.*?)(?:\.%s|(?:%s|%s)?%s)" % (_PART.pattern, _BUNDLE_FILE, _SHARD, _TEMPSTATE),
    re.S)


class Temporary(NamedTuple):
    """A name of the kind that TensorFlow gives to unfinished work."""

    name: str
    target: str  # The checkpoint, or for an atomic write the file, that it was to become.
    kind: str  # "folder" and "saved" for checkpoints, "replaced" for atomic writes.

    def series(self, meta_suffix: Optional[str] = "meta") -> Optional[str]:
        stem = self.target
        if self.kind == "replaced":
            if meta_suffix is None or not stem.endswith("." + meta_suffix):
                return None
            stem = stem[:-len(meta_suffix) - 1]
        return _checkpoint.series_and_step(stem)[0]


class Leftover(NamedTuple):
    files: List[str]  # In the order to delete them.
    size: int
    mtime: float


def parse(name: str) -> Optional[Temporary]:
    hinted = "temp" in name or ".tmp" in name or ".part-" in name  # Far quicker than the pattern.
    found = _TEMPORARY.fullmatch(name) if hinted else None
    if found is None or found.lastgroup is None:
        return None
    return Temporary(name, found.group(found.lastgroup), found.lastgroup)


def examine(directory: str, temporary: Temporary, just_saved: bool = False) -> Optional[Leftover]:
    """None if it is gone, is a link, or holds anything that TensorFlow did not put there."""
    path = _paths.join(directory, temporary.name)
    found = _storage.info(path)
    if found is None or found.mode != (
            stat.S_IFDIR if temporary.kind == "folder" else stat.S_IFREG):
        return None
    if temporary.kind != "folder":
        return Leftover([temporary.name], found.size, found.mtime)
    parts = dict(_storage.scan(path))
    if not all(_PART.fullmatch(name) and part.mode == stat.S_IFREG for name, part in parts.items()):
        return None
    times = [part.mtime for part in parts.values()]
    # In 2.x, saving the killed step again goes through the same folder, and so touches it.
    if not (just_saved and times):
        times.append(found.mtime)
    return Leftover([temporary.name + "/" + name for name in list(parts) + [""]],
                    sum(part.size for part in parts.values()), max(times))


def is_quiet(mtime: float, now: float) -> bool:
    return 0 < mtime <= now - QUIET_SECONDS


class Survey:
    """One listing of a directory, which serves all saves there for the next ten minutes."""

    def __init__(self, directory: str):
        self._directory = directory
        self._taken = time.time()
        try:
            names = _storage.names(directory)
        except _storage.FAILURES:  # A directory may be writable, yet not listable.
            names = []
        self._temporaries = list(filter(None, map(parse, names)))
        self.shard_counts = _checkpoint.shard_counts(names)

    def is_current(self) -> bool:
        return abs(time.time() - self._taken) < QUIET_SECONDS

    def sweep(self, saved: _checkpoint.Checkpoint, state_name: str,
              meta_suffix: Optional[str]) -> None:
        """Deletes the quiet leftovers of the saved series and its state file. Young ones wait."""
        series = saved.series
        for temporary in list(self._temporaries):
            of_state = temporary.kind == "replaced" and temporary.target == state_name
            if not of_state and temporary.series(meta_suffix) != series:
                continue
            leftover = examine(self._directory, temporary, temporary.target == saved.stem)
            if leftover and not is_quiet(leftover.mtime, time.time()):
                continue
            self._temporaries.remove(temporary)
            failures = _checkpoint.delete(self._directory, leftover.files if leftover else [])
            if failures:
                warn("cannot delete the leftover %s: %s",
                     _paths.join(self._directory, temporary.name),
                     _storage.cause(next(iter(failures.values()))))
