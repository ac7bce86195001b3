"""What stays, and why. Pure: records and rules in, decisions out.

A checkpoint stays if it is protected, or if any rule keeps it.
"""
import itertools
import math
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from .._checkpoints.record import TEMPORARY, Checkpoint

Series = Sequence[Checkpoint]  # Oldest first.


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


def _whole_steps(series: Series) -> Iterator[int]:
    """The positions of the whole checkpoints that have a step, the last first."""
    return (position for position in reversed(range(len(series)))
            if series[position].step is not None and series[position].soundness.is_whole)


class Newest(Rule):
    """max_to_keep: the last ones on a list."""

    def __init__(self, count: int):
        self._count = count
        self.reason = f"among the {count} newest"

    def keeps(self, series: Series) -> Iterable[int]:
        return range(len(series))[-self._count:]


class HighestSteps(Rule):
    def __init__(self, count: int):
        self._count = count
        self.reason = f"among the {count} highest steps"

    def keeps(self, series: Series) -> Iterable[int]:
        return itertools.islice(_whole_steps(series), self._count)


class EveryNSteps(Rule):
    def __init__(self, interval: int):
        self._interval = interval
        self.reason = f"a multiple of {interval}"

    def keeps(self, series: Series) -> Iterable[int]:
        return [position for position in _whole_steps(series)
                if (series[position].step or 0) % self._interval == 0]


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


class Milestones(Rule):
    """keep_checkpoint_every_n_hours. Each milestone moves a mark, from which the next is due."""

    reason = "a milestone"

    def __init__(self, period: float, mark: float):
        self.period = period
        self.mark = mark

    def next_mark(self, mark: float, checkpoint: Checkpoint) -> Optional[float]:
        """None unless the checkpoint is a milestone."""
        raise NotImplementedError

    def _walk(self, series: Series) -> Iterator[Tuple[int, float]]:
        mark = self.mark
        for position, checkpoint in enumerate(series):
            moved = self.next_mark(mark, checkpoint)
            if moved is not None:
                mark = moved
                yield position, mark

    def keeps(self, series: Series) -> Iterable[int]:
        return [position for position, _ in self._walk(series)]

    def mark_after(self, series: Series) -> float:
        return [self.mark, *(mark for _, mark in self._walk(series))][-1]


class SaverMilestones(Milestones):
    """The mark is when the next one is due."""

    def next_mark(self, mark: float, checkpoint: Checkpoint) -> Optional[float]:
        return mark + self.period if checkpoint.time > mark else None


class AdoptingSaverMilestones(Milestones):
    """As a Saver's, but after a long pause one milestone stands for all the missed periods."""

    def __init__(self, period: float, mark: float, now: float):
        # A mark or a time from a clock that ran ahead must not put off all later milestones.
        super().__init__(period, min(mark, now + period))
        self._now = now

    def next_mark(self, mark: float, checkpoint: Checkpoint) -> Optional[float]:
        if checkpoint.time <= mark:
            return None
        missed = math.ceil((min(checkpoint.time, self._now) - mark) / self.period)
        return mark + max(missed, 1) * self.period


class ManagerMilestones(Milestones):
    """The mark is the time of the last one."""

    def next_mark(self, mark: float, checkpoint: Checkpoint) -> Optional[float]:
        return checkpoint.time if checkpoint.time - self.period >= mark else None


class EveryNHours(Milestones):
    """The lowest step, then by the files' times, which run backwards after a rollback."""

    def __init__(self, hours: float):
        super().__init__(hours * 3600, -math.inf)
        self.reason = f"one for every {hours:g} h"

    def next_mark(self, mark: float, checkpoint: Checkpoint) -> Optional[float]:
        counts = checkpoint.step is not None and checkpoint.soundness.is_whole
        return checkpoint.time if counts and abs(checkpoint.time - mark) >= self.period else None


class LastOfEachPeriod(Rule):
    """Milestones by the calendar, for releases whose state file cannot hold a schedule."""

    reason = "a milestone"

    def __init__(self, period: float, next_time: float):
        self._period = period
        self._next_time = next_time  # Of the checkpoint that follows the series.

    def keeps(self, series: Series) -> Iterable[int]:
        # set_last_checkpoints gives infinite times. Their period is NaN, which equals nothing.
        periods = [one.time // self._period for one in series] + [self._next_time // self._period]
        return [position for position in range(len(series))
                if periods[position] != periods[position + 1]]
