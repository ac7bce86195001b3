"""Reads the checksums of a checkpoint that stays, before `prune` deletes those behind it."""
from typing import List

from .._checkpoints import soundness
from .._checkpoints.record import DATA, LATEST, TEMPORARY, Progress
from . import policy
from .policy import Decision

FAILED = "its checksums did not pass"
_FALLBACK = "the newest with good checksums"


def proved(series: List[Decision], progress: Progress) -> List[Decision]:
    """The plan, with each run's newest checkpoint that passes kept, and those after it too."""
    if not any(map(_is_loss, series)):
        return series
    series = list(series)
    current, beyond = policy.runs([one.checkpoint for one in series])
    _prove(series, current, progress)
    # Another state file may have a latest of its own, such as the best so far.
    for position in current[:-1]:
        if series[position].checkpoint.role == LATEST and any(map(_is_loss, series[:position])):
            _prove(series, range(position + 1), progress)
    if any(_is_loss(series[position]) for position in beyond):
        _prove(series, beyond, progress)
    return series


def _is_loss(decision: Decision) -> bool:
    checkpoint = decision.checkpoint
    return not decision.keep and bool(checkpoint.files) and checkpoint.format != TEMPORARY


def _prove(series: List[Decision], run: range, progress: Progress) -> None:
    for position in reversed(run):
        checkpoint, keep, _ = series[position]
        if checkpoint.step is None or not checkpoint.soundness.is_whole:
            continue
        checkpoint = checkpoint._replace(soundness=soundness.check(checkpoint, DATA, progress))
        if not checkpoint.soundness.is_whole:
            series[position] = Decision(checkpoint, True, FAILED)
            continue
        if not keep:
            series[position] = Decision(checkpoint, True, _FALLBACK)
        return
    # With nothing proved, even a damaged one may be the best that is left.
    for position in run:
        if _is_loss(series[position]):
            series[position] = Decision(series[position].checkpoint, True, "no checkpoint passed")
