"""`ls --summary`: one line for each directory, largest first."""
import collections
import time
from typing import List, NamedTuple, Optional

from ..._checkpoints import latest, record
from ..._checkpoints.inventory import Directory
from ..._checkpoints.record import LATEST, UNLISTED, Checkpoint
from .. import output
from . import report


class _Row(NamedTuple):
    path: str
    size: int
    checkpoints: int
    unlisted_size: int
    latest: Optional[str]
    mtime: Optional[float]  # The latest's.
    pinned: bool
    trouble: List[str]


def show(directories: List[Directory], as_json: bool, errors: List[str]) -> None:
    rows = [_row(directory)
            for directory in directories if directory.checkpoints or directory.state_file]
    rows.sort(key=lambda row: -row.size)
    if as_json:
        output.say_json({"directories": [row._asdict() for row in rows], "errors": errors})
        return
    now = time.time()
    output.table([("SIZE", "COUNT", "UNLISTED", "LATEST", "AGE", "DIRECTORY", "TROUBLE")] + [
        (output.size(row.size), f"{row.checkpoints:,}", output.size(row.unlisted_size), row.latest
         or "-",
         output.age(now - row.mtime)
         if row.mtime else "-", row.path + (" (pinned)" if row.pinned else ""),
         ", ".join(row.trouble)) for row in rows], right=(0, 1, 2, 4))


def _row(directory: Directory) -> _Row:
    checkpoints = directory.checkpoints
    newest = latest.of_directory(directory) or _newest_export(checkpoints)
    count = sum(bool(checkpoint.files) and not checkpoint.soundness.is_leftover
                for checkpoint in checkpoints)
    unlisted = report.size_of(checkpoint
                              for checkpoint in checkpoints if checkpoint.role == UNLISTED)
    return _Row(directory.path, report.size_of(checkpoints), count, unlisted,
                report.name_in(directory, newest),
                newest.time if newest else None, directory.is_pinned, _trouble(directory, newest))


def _newest_export(checkpoints: List[Checkpoint]) -> Optional[Checkpoint]:
    exports = record.by_series(checkpoint
                               for checkpoint in checkpoints if checkpoint.series.of_exports)
    return latest.on_disk(exports[-1]) if exports else None


def _trouble(directory: Directory, newest: Optional[Checkpoint]) -> List[str]:
    unsound = [checkpoint
               for checkpoint in directory.checkpoints if not checkpoint.soundness.is_whole]
    trouble = []
    if directory.state_file and directory.state_file.problem:
        trouble.append("the state file cannot be used")
    if any(checkpoint.role == LATEST and not checkpoint.soundness.may_load
           for checkpoint in unsound):
        trouble.append("the state file's latest cannot be restored")
    elif newest is None:
        trouble.append("no clear latest")
    counts = collections.Counter(checkpoint.soundness.verdict for checkpoint in unsound)
    return trouble + [f"{count:,} {verdict}" for verdict, count in sorted(counts.items())]
