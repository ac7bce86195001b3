"""What ls, prune and repair share: opening DIR, and showing items as a table or as JSON."""
import argparse
import gc
import os
import stat
import time
from typing import Any, Callable, Dict, List, Sequence, Tuple

from .. import _paths, _storage
from .._rescue import inventory
from .._rescue.retention import LEFTOVER, Item, by_series
from . import _output

_UNFOLDED = 12  # A longer series, or a longer list of series, is folded.
_SMALL_GROUP = 5

Labels = Callable[[Item], Tuple[str, ...]]


def take_inventory(args: argparse.Namespace, depth: int = inventory.DEPTH) -> inventory.Inventory:
    resolved = _paths.resolve(args.directory)
    if os.path.isdir(args.directory) and (
            _paths.identity(args.directory) != _paths.identity(resolved)):
        raise _output.Refusal(f"{args.directory} has .. after a link, which TensorFlow and the "
                              "shell take to different places; give the path without ..")
    gc.disable()  # It would take a third of the time, and the command makes no cycles.
    try:
        found = _storage.info(resolved, follow_links=True)
        if found is None or found.mode != stat.S_IFDIR:
            raise OSError("not a directory" if found else "no such directory")
        return inventory.take(args.directory, args.recursive, depth)
    except _storage.FAILURES as error:
        raise _output.Refusal(inventory.cannot_read(args.directory, error)) from None
    finally:
        gc.enable()


def finish(errors: List[str]) -> int:
    for error in errors:
        _output.complain(error)
    return _output.FAILURE if errors else _output.SUCCESS


def as_json(item: Item) -> Dict[str, Any]:
    return {"name": item.name, "series": item.series, "step": item.step, "status": item.status,
            "size": item.size, "mtime": item.mtime or None}


def total(items: Sequence[Item]) -> str:
    return f"{len(items):,} ({_output.size(sum(item.size for item in items))})"


def show(items: List[Item], headings: Tuple[str, ...], labels: Labels) -> None:
    """One table. Items with equal labels fold into one row where there are many."""
    stepped = by_series([item for item in items if item.step is not None])
    if len(stepped) > _UNFOLDED:  # As when each name holds a loss or a date.
        stepped = [[item for series in stepped for item in series]]
    stepless = sorted((item for item in items if item.step is None), key=lambda item: item.name)
    rows = [("SERIES", "STEP", "SIZE", "AGE") + headings]
    for series in stepped + [stepless]:
        rows += [_row(group) + labels(group[0]) for group in _fold(series, labels)]
    _output.table(rows, right=(1, 2, 3), indent="  ")


def _fold(series: List[Item], labels: Labels) -> List[List[Item]]:
    if len(series) <= _UNFOLDED:
        return [[item] for item in series]
    alike: Dict[Tuple[str, ...], List[Item]] = {}
    for item in series:
        alike.setdefault(labels(item), []).append(item)
    groups = [group for items in alike.values()
              for group in ([items] if len(items) > _SMALL_GROUP else [[item] for item in items])]
    return sorted(groups, key=lambda group: group[0].step or 0)


def _row(group: List[Item]) -> Tuple[str, ...]:
    first, last = group[0], group[-1]
    names = len({item.series for item in group})
    name = first.series if names == 1 else f"{first.series} and {names - 1:,} more"
    if len(group) == 1 and first.status == LEFTOVER and first.step is None:
        name = first.name
    step = "-" if first.step is None else str(first.step)
    if len(group) > 1:
        steps = "" if first.step is None else f"{first.step}..{last.step} "
        step = f"{steps}({len(group):,})"
    mtime = max(item.mtime for item in group)
    return (name, step, _output.size(sum(item.size for item in group)) if first.files else "-",
            _output.age(time.time() - mtime) if mtime else "-")
