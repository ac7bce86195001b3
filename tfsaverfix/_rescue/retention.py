"""What `prune` keeps, and why. Pure: items and a policy in, decisions out."""
from typing import Dict, Iterator, List, NamedTuple, Optional

LATEST, LISTED, UNLISTED, INCOMPLETE, MISSING, LEFTOVER = STATUSES = (
    "latest", "listed", "unlisted", "incomplete", "missing", "leftover")


class Item:
    """A checkpoint, a state entry without files, or a leftover."""

    __slots__ = ("name", "series", "step", "status", "files", "size", "mtime", "protection")

    def __init__(self, name: str, series: str, step: Optional[int], status: str,
                 files: List[str], size: int, mtime: float):
        self.name = name
        self.series = series
        self.step = step
        self.status = status
        self.files = files  # In the order to delete them.
        self.size = size
        self.mtime = mtime
        self.protection: Optional[str] = None  # Why no policy may delete it.

    @property
    def whole(self) -> bool:
        return self.status in (LATEST, LISTED, UNLISTED)


class Policy(NamedTuple):
    keep: int
    every_n_hours: Optional[float] = None
    every_n_steps: Optional[int] = None


class Decision(NamedTuple):
    item: Item
    keep: bool
    reason: str


def by_series(items: List[Item]) -> List[List[Item]]:
    """Each series, by step. What has no step comes first."""
    groups: Dict[str, List[Item]] = {}
    for item in items:
        groups.setdefault(item.series, []).append(item)
    return [sorted(groups[name], key=lambda item: -1 if item.step is None else item.step)
            for name in sorted(groups)]


def plan(items: List[Item], policy: Policy) -> List[Decision]:
    """One decision for each item that has files."""
    return [decision for series in by_series([item for item in items if item.files])
            for decision in _decide(series, policy)]


def _decide(series: List[Item], policy: Policy) -> Iterator[Decision]:
    chosen = _chosen([item for item in series if item.whole and item.step is not None], policy)
    for item in series:
        reason = item.protection or chosen.get(item)
        if reason:
            yield Decision(item, True, reason)
        elif item.status == LEFTOVER:
            yield Decision(item, False, "left by an interrupted save")
        elif item.step is None:
            yield Decision(item, True, "has no step number")
        elif not chosen:
            yield Decision(item, True, "its series has no whole checkpoint")
        else:
            yield Decision(item, False, "no rule keeps it" if item.whole else "cannot be restored")


def _chosen(whole: List[Item], policy: Policy) -> Dict[Item, str]:
    reasons = {}
    if policy.every_n_hours:
        reason, last = f"one for every {policy.every_n_hours:g} h", None
        for item in whole:
            # Time may run backwards along the steps, after a rollback.
            if last is None or abs(item.mtime - last) >= policy.every_n_hours * 3600:
                reasons[item], last = reason, item.mtime
    if policy.every_n_steps:
        reasons.update(dict.fromkeys(
            (item for item in whole if (item.step or 0) % policy.every_n_steps == 0),
            f"a multiple of {policy.every_n_steps}"))
    reasons.update(dict.fromkeys(whole[-policy.keep:], f"among the {policy.keep} highest steps"))
    return reasons
