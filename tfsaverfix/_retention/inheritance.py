"""What a resumed ModelCheckpoint takes over from the earlier runs of its template."""
import decimal
import math
import sys
from typing import List, NamedTuple, Optional

from .. import _settings
from .._checkpoints import scan, series
from .._checkpoints.notes import Note
from .._checkpoints.record import Checkpoint
from .._files import paths
from .._log import warn_once
from . import adoption


class Inheritance(NamedTuple):
    adopted: List[Checkpoint]  # Oldest first.
    ahead: List[Checkpoint]  # Of epochs that this run has yet to train.
    unrated: List[Checkpoint]  # Any of them may be the best, so they stay.
    best: Optional[float]  # The best noted value.


NOTHING = Inheritance([], [], [], None)


def of(target: Checkpoint, note: Note, epochs_done: int) -> Inheritance:
    """Takes the run's first checkpoint and its note, before that is written."""
    template = series.template(note.template)
    loaded = [checkpoint.joined([template]) for checkpoint in adoption.restored_beside(target)]
    positions = [checkpoint.position for checkpoint in loaded if checkpoint.series == template]
    last_loaded = max(positions, default=None)
    if last_loaded and last_loaded > (note.epoch, note.batch or 0):
        warn_once("adoption cannot apply in %s: %s", target.directory or ".",
                  adoption.COUNTS_FROM_BELOW)
        last_loaded = None
    if not epochs_done:
        return NOTHING
    start = note.template.partition("{")[0]
    noted, shown, unrated = [], [], []
    for checkpoint in scan.read(target.directory, sys.maxsize, start).checkpoints:
        fields, own = template.fields_in(checkpoint.name), checkpoint.note
        if fields is None:
            continue
        checkpoint = checkpoint.joined([template])
        if own and (own.template != note.template
                    or int(fields.get("epoch", own.epoch)) != own.epoch):
            continue  # Somebody has put it under this name.
        if own and (own.monitor, own.mode) == (note.monitor, note.mode):
            noted.append(checkpoint.placed((template, own.epoch, own.batch or 0)))
        elif (not own and "epoch" in fields and note.monitor in fields and last_loaded
              and checkpoint.position <= last_loaded and not checkpoint.soundness.is_unchecked):
            from_name = _from_the_name(checkpoint, fields[note.monitor], note)
            shown.append(checkpoint._replace(note=from_name))
        elif fields and (checkpoint.step or 0) <= epochs_done:
            unrated.append(checkpoint)
    scored = [checkpoint.note for checkpoint in noted
              if checkpoint.note and checkpoint.note.loss is not None]
    best = min(scored, key=lambda scored: scored.loss or 0).value if scored else None
    if not template.fields_in(target.name):  # One name, which each save overwrites.
        return NOTHING._replace(best=best)
    _say_that_they_stay(unrated, target, note)
    ahead = [checkpoint for checkpoint in noted if (checkpoint.step or 0) > epochs_done]
    reached = [checkpoint for checkpoint in noted if (checkpoint.step or 0) <= epochs_done]
    return Inheritance(_oldest_first(shown + reached), ahead, unrated, best)


def _from_the_name(checkpoint: Checkpoint, text: str, like: Note) -> Note:
    """For a file that has no note. Its name shows the value, which may be rounded."""
    note = like._replace(epoch=checkpoint.step or 0, time=checkpoint.time, value=None)
    value = decimal.Decimal(text.rstrip("%")).scaleb(-2 if text.endswith("%") else 0)
    if not math.isfinite(value):
        return note
    last_digit = 10.0 ** int(value.as_tuple().exponent)
    return note._replace(value=float(value), margin=0.4999 * last_digit)


def _oldest_first(checkpoints: List[Checkpoint]) -> List[Checkpoint]:
    """One whose epoch was written again, under another name, has no place among the newest."""
    by_time = sorted(checkpoints, key=lambda checkpoint: (checkpoint.note or checkpoint).time)
    ordered = sorted(by_time, key=lambda checkpoint: checkpoint.position)
    last = {checkpoint.position: checkpoint for checkpoint in ordered}
    return sorted(ordered, key=lambda checkpoint: last[checkpoint.position] is checkpoint)


def _say_that_they_stay(unrated: List[Checkpoint], target: Checkpoint, note: Note) -> None:
    if unrated and _settings.keep:
        command = paths.command("prune", target.directory, "--keep", str(_settings.keep),
                                "--series=" + paths.quoted(note.template))
        warn_once("adoption cannot apply to %s earlier file(s) in %s, since no note gives their "
                  "%s. They stay. To clear them, pin the best and run: %s",
                  len(unrated), target.directory or ".", note.monitor, command)
