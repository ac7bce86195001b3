"""Shows checkpoints as a table or as JSON."""
import collections
import time
from typing import Any, Dict, Iterable, List, Optional, Sequence, Tuple

from ..._checkpoints.inventory import Directory
from ..._checkpoints.record import LATEST, LISTED, MISSING, UNLISTED, Checkpoint
from ..._retention import rules
from .. import output

INCOMPLETE, LEFTOVER, UNCHECKED = "incomplete", "leftover", "unchecked"
STATUSES = (LATEST, LISTED, UNLISTED, INCOMPLETE, MISSING.verdict, LEFTOVER, UNCHECKED)
_UNFOLDED = 12  # A longer series, or a longer list of series, is folded.
_SMALL_GROUP = 5

Labels = Tuple[str, ...]
Labelled = Tuple[Checkpoint, Labels]


def status(item: Checkpoint) -> str:
    verdict = item.soundness.verdict
    if verdict == "whole" or (verdict == UNCHECKED and item.role != UNLISTED):
        return item.role
    return INCOMPLETE if verdict == "damaged" else verdict


def finish(errors: List[str]) -> int:
    for error in errors:
        output.complain(error)
    return output.FAILURE if errors else output.SUCCESS


def as_json(item: Checkpoint) -> Dict[str, Any]:
    note = item.note
    return {"name": item.name, "series": item.series.name, "step": item.step,
            "status": status(item),
            "size": item.size, "mtime": item.time or None,
            "problem": item.soundness.problem or None, "pinned": item.pinned,
            "score": note and {"monitor": note.monitor, "mode": note.mode, "value": note.value}}


def name_in(directory: Directory, item: Optional[Checkpoint]) -> Optional[str]:
    """Its name, or its whole path if it lies elsewhere."""
    if item is None:
        return None
    return item.name if item.directory_id == directory.directory_id else item.prefix


def size_of(items: Iterable[Checkpoint]) -> int:
    return sum(item.size for item in items)


def totals_as_json(groups: Dict[str, List[Checkpoint]]) -> Dict[str, Dict[str, int]]:
    return {name: {"count": len(items), "size": size_of(items)} for name, items in groups.items()}


def score(item: Checkpoint) -> str:
    note = item.note
    return f"{note.monitor} {note.value:.6g}" if note and note.value is not None else ""


def total(items: Sequence[Checkpoint]) -> str:
    return f"{len(items):,} ({output.size(sum(item.size for item in items))})"


def say_some(lines: List[str]) -> None:
    for line in lines[:_UNFOLDED]:
        output.say(line)
    if len(lines) > _UNFOLDED:
        output.say(f"... and {len(lines) - _UNFOLDED:,} more. --json has them all.")


def show(headings: Labels, items: List[Labelled]) -> None:
    """One table. Checkpoints with equal labels fold into one row where there are many."""
    by_name: Dict[str, List[Labelled]] = collections.defaultdict(list)
    stepless = []
    for item in items:
        if item[0].step is None:
            stepless.append(item)
        else:
            by_name[item[0].series.name].append(item)
    stepped = [sorted(series, key=lambda item: item[0].position)
               for _, series in sorted(by_name.items())]
    if len(stepped) > _UNFOLDED:  # As when each name holds a date.
        stepped = [[item for series in stepped for item in series]]
    has_scores = any(item[0].note and score(item[0]) for item in items)
    rows = [("SERIES", "STEP", "SIZE", "AGE") + headings + ("SCORE",) * has_scores]
    for series in stepped + [sorted(stepless, key=lambda item: item[0].name)]:
        rows += [_row(group) + labels + (_best_score(group),) * has_scores
                 for group, labels in _fold(series)]
    output.table(rows, right=(1, 2, 3), indent="  ")


def _fold(series: List[Labelled]) -> List[Tuple[List[Checkpoint], Labels]]:
    if len(series) <= _UNFOLDED:
        return [([checkpoint], labels) for checkpoint, labels in series]
    alike: Dict[Labels, List[Checkpoint]] = collections.defaultdict(list)
    for checkpoint, labels in series:
        alike[labels].append(checkpoint)
    groups = [(group, labels) for labels, found in alike.items()
              for group in ([found] if len(found) > _SMALL_GROUP
                            else [[checkpoint] for checkpoint in found])]
    return sorted(groups, key=lambda group: group[0][0].step or 0)


def _best_score(group: List[Checkpoint]) -> str:
    if len(group) == 1:
        return score(group[0])
    best = next(iter(rules.Best(1).keeps(group, {})), None)
    return "" if best is None else f"{score(group[best])} (best, step {group[best].step})"


def _row(group: List[Checkpoint]) -> Tuple[str, ...]:
    first, last = group[0], group[-1]
    names = len({item.series for item in group})
    name = first.series.name if names == 1 else f"{first.series} and {names - 1:,} more"
    if len(group) == 1 and first.soundness.is_leftover and first.step is None:
        name = first.name
    step = "-" if first.step is None else str(first.step)
    if len(group) > 1:
        steps = "" if first.step is None else f"{first.step}..{last.step} "
        step = f"{steps}({len(group):,})"
    mtime = max(item.time for item in group)
    return (name, step, output.size(sum(item.size for item in group)) if first.files else "-",
            output.age(time.time() - mtime) if mtime else "-")
