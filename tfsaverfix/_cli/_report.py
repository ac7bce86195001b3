"""What ls, prune and repair share: opening DIR, and showing items as a table or as JSON."""
import argparse
import collections
import os
import time
from typing import Any, Dict, List, Sequence, Tuple

from .._checkpoints import inventory, listing
from .._checkpoints.record import LATEST, LISTED, MISSING, TEMPORARY, UNLISTED, WHOLE, Checkpoint
from .._files import paths, storage
from .._files.info import FOLDER
from . import _output, _tensorflow

INCOMPLETE, LEFTOVER, UNCHECKED = "incomplete", "leftover", "unchecked"
STATUSES = (LATEST, LISTED, UNLISTED, INCOMPLETE, MISSING.verdict, LEFTOVER, UNCHECKED)
_UNFOLDED = 12  # A longer series, or a longer list of series, is folded.
_SMALL_GROUP = 5

Labels = Tuple[str, ...]
Labelled = Tuple[Checkpoint, Labels]


def take_inventory(args: argparse.Namespace, newest_checked: int = listing.NEWEST_CHECKED,
                   tolerant: bool = False) -> inventory.Inventory:
    directory = args.directory
    if paths.is_remote(directory):
        _tensorflow.load_file_system(directory)
    elif _is_elsewhere_to_the_shell(directory):
        raise _output.Refusal(f"{directory} has .. after a link, which TensorFlow and the "
                              "shell take to different places; give the path without ..")
    try:
        found = storage.info(inventory.stored_path(directory))
        if found is None or found.kind != FOLDER:
            raise OSError("not a directory" if found else "no such directory")
        return inventory.take(directory, args.recursive, newest_checked, tolerant)
    except OSError as error:
        raise _output.Refusal(inventory.cannot_read(directory, error)) from None


def _is_elsewhere_to_the_shell(directory: str) -> bool:
    shells, tensorflows = paths.raw(directory), paths.native(directory)
    return os.path.isdir(shells) and not (
        os.path.isdir(tensorflows) and os.path.samefile(shells, tensorflows))


def status(item: Checkpoint) -> str:
    if item.soundness is WHOLE:
        return item.role
    if item.format == TEMPORARY:
        return LEFTOVER
    verdict = item.soundness.verdict
    if verdict == "whole" or (verdict == UNCHECKED and item.role != UNLISTED):
        return item.role
    return INCOMPLETE if verdict == "damaged" else verdict


def finish(errors: List[str]) -> int:
    for error in errors:
        _output.complain(error)
    return _output.FAILURE if errors else _output.SUCCESS


def as_json(item: Checkpoint) -> Dict[str, Any]:
    return {"name": item.name, "series": item.series, "step": item.step, "status": status(item),
            "size": item.size, "mtime": item.time or None,
            "problem": item.soundness.problem or None, "pinned": item.pinned}


def total(items: Sequence[Checkpoint]) -> str:
    return f"{len(items):,} ({_output.size(sum(item.size for item in items))})"


def say_some(lines: List[str]) -> None:
    for line in lines[:_UNFOLDED]:
        _output.say(line)
    if len(lines) > _UNFOLDED:
        _output.say(f"... and {len(lines) - _UNFOLDED:,} more. --json has them all.")


def show(headings: Labels, items: List[Labelled]) -> None:
    """One table. Checkpoints with equal labels fold into one row where there are many."""
    by_name: Dict[str, List[Labelled]] = collections.defaultdict(list)
    stepless = []
    for item in items:
        if item[0].step is None:
            stepless.append(item)
        else:
            by_name[item[0].series].append(item)
    stepped = [sorted(series, key=lambda item: item[0].step or 0)
               for _, series in sorted(by_name.items())]
    if len(stepped) > _UNFOLDED:  # As when each name holds a date.
        stepped = [[item for series in stepped for item in series]]
    rows = [("SERIES", "STEP", "SIZE", "AGE") + headings]
    for series in stepped + [sorted(stepless, key=lambda item: item[0].name)]:
        rows += [_row(group) + labels for group, labels in _fold(series)]
    _output.table(rows, right=(1, 2, 3), indent="  ")


def _fold(series: List[Labelled]) -> List[Tuple[List[Checkpoint], Labels]]:
    if len(series) <= _UNFOLDED:
        return [([one], labels) for one, labels in series]
    alike: Dict[Labels, List[Checkpoint]] = collections.defaultdict(list)
    for one, labels in series:
        alike[labels].append(one)
    groups = [(group, labels) for labels, found in alike.items()
              for group in ([found] if len(found) > _SMALL_GROUP else [[one] for one in found])]
    return sorted(groups, key=lambda group: group[0][0].step or 0)


def _row(group: List[Checkpoint]) -> Tuple[str, ...]:
    first, last = group[0], group[-1]
    names = len({item.series for item in group})
    name = first.series if names == 1 else f"{first.series} and {names - 1:,} more"
    if len(group) == 1 and first.format == TEMPORARY and first.step is None:
        name = first.name
    step = "-" if first.step is None else str(first.step)
    if len(group) > 1:
        steps = "" if first.step is None else f"{first.step}..{last.step} "
        step = f"{steps}({len(group):,})"
    mtime = max(item.time for item in group)
    return (name, step, _output.size(sum(item.size for item in group)) if first.files else "-",
            _output.age(time.time() - mtime) if mtime else "-")
