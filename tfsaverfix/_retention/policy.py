"""What stays, and why. Pure: records and rules in, decisions out.

A checkpoint stays if it is protected, or if any rule keeps it.
"""
import itertools
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from .._checkpoints import templates
from .._checkpoints.record import LATEST, TEMPORARY, V1, Checkpoint

Series = Sequence[Checkpoint]  # Oldest first.

_CLEARLY_LATER = 600  # Seconds. A copy writes its files in any order.


class Decision(NamedTuple):
    checkpoint: Checkpoint
    keep: bool
    reason: str


class Rule:
    reason: str

    def keeps(self, series: Series) -> Iterable[int]:
        """The positions of the checkpoints that stay."""
        raise NotImplementedError


def plan(series: Series, rules: Sequence[Rule], otherwise: str = "no rule keeps it"
         ) -> List[Decision]:
    """One decision for each checkpoint. The first rule that keeps one gives the reason."""
    reasons: Dict[int, str] = {}
    for rule in reversed(rules):
        reasons.update(dict.fromkeys(rule.keeps(series), rule.reason))
    decisions = []
    for position, checkpoint in enumerate(series):
        reason = checkpoint.protection or reasons.get(position)
        decisions.append(Decision(checkpoint, True, reason) if reason
                         else Decision(checkpoint, False, _why_it_goes(checkpoint) or otherwise))
    return decisions


def _why_it_goes(checkpoint: Checkpoint) -> Optional[str]:
    if checkpoint.format == TEMPORARY:
        return "left by an interrupted save"
    return "cannot be restored" if checkpoint.soundness.is_damaged else None


def runs(series: Series) -> Tuple[range, range]:
    """The positions up to the latest, and those beyond it. The series must be in step order.

    After a rollback or a counter reset, the higher steps belong to a run that has ended.
    """
    listed = [(one.rank, position) for position, one in enumerate(series)
              if one.rank and one.step is not None]
    end = max(listed)[1] + 1 if listed else _end_by_time(series)
    while end < len(series) and series[end].step == series[end - 1].step:
        end += 1
    return range(end), range(end, len(series))


def _end_by_time(series: Series) -> int:
    """With no state file to say, a lower step that was written much later is the latest."""
    highest = next(_whole_steps(series), None)
    if highest is None:
        return len(series)
    later = series[highest].time + _CLEARLY_LATER
    newer = [(one.time, position) for position, one in enumerate(series)
             if one.time > later and one.step is not None and one.soundness.is_whole]
    return max(newer)[1] + 1 if newer else len(series)


def _whole_steps(series: Series, among: Optional[range] = None) -> Iterator[int]:
    """The positions of the whole checkpoints that have a step, the last first."""
    return (position for position in reversed(range(len(series)) if among is None else among)
            if series[position].step is not None and series[position].soundness.is_whole)


class Newest(Rule):
    """max_to_keep: the last ones on a list. Damaged ones get only the places that are left."""

    def __init__(self, count: int):
        self._count = count
        self.reason = f"among the {count} newest"

    def keeps(self, series: Series) -> Iterable[int]:
        newest_first = list(reversed(range(len(series))))
        # The last was just saved. TensorFlow is about to name it as the latest.
        others = sorted(newest_first[1:], key=lambda place: series[place].soundness.is_damaged)
        return (newest_first[:1] + others)[:self._count]


class HighestSteps(Rule):
    """Up to the latest."""

    def __init__(self, count: int):
        self._count = count
        self.reason = f"among the {count} highest steps"

    def keeps(self, series: Series) -> Iterable[int]:
        return itertools.islice(_whole_steps(series, runs(series)[0]), self._count)


class HighestBeyondLatest(Rule):
    def __init__(self, count: int):
        self._count = count
        self.reason = f"among the {count} highest beyond the latest"

    def keeps(self, series: Series) -> Iterable[int]:
        return itertools.islice(_whole_steps(series, runs(series)[1]), self._count)


class NewestListed(Rule):
    def __init__(self, count: int):
        self._count = count
        self.reason = f"among the {count} newest listed"

    def keeps(self, series: Series) -> Iterable[int]:
        listed = [(one.rank, position) for position, one in enumerate(series)
                  if one.rank and one.step is not None and one.soundness.is_whole]
        return [position for _, position in sorted(listed)[-self._count:]]


class MayBeArriving(Rule):
    """An incomplete checkpoint above the lowest that other rules keep, as during a copy."""

    reason = "may still be arriving"

    def __init__(self, others: Sequence[Rule]):
        self._others = others

    def keeps(self, series: Series) -> Iterable[int]:
        incomplete = [position for position, one in enumerate(series)
                      if one.soundness.is_damaged and one.format != TEMPORARY]
        kept = [position for rule in self._others if incomplete for position in rule.keeps(series)]
        lowest = min(kept, default=len(series))
        return [position for position in incomplete if position > lowest]


class PartsOfTheLatest(Rule):
    """A save that was killed while it merged its shards has left some in its _temp folder."""

    reason = "may hold the latest's only data"

    def keeps(self, series: Series) -> Iterable[int]:
        steps = {one.step for one in series if one.role == LATEST and not one.soundness.may_load}
        return [position for position, one in enumerate(series if steps else [])
                if one.format == TEMPORARY and one.step in steps]


class WrittenByAnother(Rule):
    """Two managers that share a directory also share its state file, and so their lists."""

    reason = "another manager writes its series"

    def __init__(self, theirs: Sequence[Checkpoint]):
        self._theirs = {(one.home, one.series) for one in theirs}

    def keeps(self, series: Series) -> Iterable[int]:
        return [position for position, one in enumerate(series)
                if (one.home, one.series) in self._theirs]


class EveryNSteps(Rule):
    def __init__(self, interval: int):
        self._interval = interval
        self.reason = f"a multiple of {interval}"

    def keeps(self, series: Series) -> Iterable[int]:
        return [position for position in _whole_steps(series)
                if (series[position].step or 0) % self._interval == 0]


class LastWritten(Rule):
    """The steps of a guessed series may be the wrong numbers."""

    reason = "written last in a guessed series"

    def keeps(self, series: Series) -> Iterable[int]:
        if not series or not templates.is_template(series[0].series):
            return []
        last = max(_whole_steps(series), key=lambda position: series[position].time, default=None)
        return [] if last is None else [last]


class OnlyResemblesOne(Rule):
    """A V1 file has no telling name, and one that was cut short lacks the footer too."""

    reason = "only its first bytes show it to be a checkpoint"

    def keeps(self, series: Series) -> Iterable[int]:
        return [position for position, one in enumerate(series)
                if one.format == V1 and "footer" in one.soundness.problem]


class Stepless(Rule):
    reason = "has no step number"

    def keeps(self, series: Series) -> Iterable[int]:
        return [position for position, one in enumerate(series)
                if one.step is None and one.format != TEMPORARY]


class Unchecked(Rule):
    reason = "could not be checked"

    def keeps(self, series: Series) -> Iterable[int]:
        return [position for position, one in enumerate(series) if one.soundness.is_unchecked]


class NothingBetter(Rule):
    """Damaged files may be all that is left of a run."""

    reason = "its series has no whole checkpoint"

    def keeps(self, series: Series) -> Iterable[int]:
        if next(_whole_steps(series), None) is not None:
            return []
        return [position for position, one in enumerate(series) if one.format != TEMPORARY]
