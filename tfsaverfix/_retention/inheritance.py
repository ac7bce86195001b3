"""What a resumed ModelCheckpoint takes over from the earlier runs of its template."""
import decimal
import math
import sys
from typing import List, NamedTuple, Optional, Tuple

from .. import _settings
from .._checkpoints import scan, series
from .._checkpoints.notes import Note
from .._checkpoints.record import Checkpoint
from .._checkpoints.series import Series
from .._files import paths
from .._log import warn_once
from . import adoption


class Inheritance(NamedTuple):
    adopted: List[Checkpoint]  # Oldest first.
    replaced: List[Checkpoint]  # Their epochs were written again. They stay only as the best.
    ahead: List[Checkpoint]  # Of epochs that this run has yet to train.
    unrated: List[Checkpoint]  # Any of them may be the best, so they stay.
    best: Optional[float]  # The best noted value.
    run: Optional[str]  # As the notes name it.


NOTHING = Inheritance([], [], [], [], None, None)


def of(target: Checkpoint, note: Note, epochs_done: int) -> Inheritance:
    """Takes the run's first checkpoint and its note, before that is written."""
    template = series.template(note.template)
    loaded = _last_loaded(target, template, note)
    if not epochs_done:
        return NOTHING
    on_disk = _files_of(template, target.directory)
    run = _run_to_go_on_with(on_disk, loaded)
    noted: List[Checkpoint] = []
    shown, unrated = [], []
    for checkpoint in on_disk:
        own = checkpoint.note
        if own is None:
            from_name = _from_the_name(checkpoint, template, note, loaded)
            if from_name:
                shown.append(checkpoint._replace(note=from_name))
            else:
                unrated.append(checkpoint)
        elif own.run in (run, None):  # The others are an earlier experiment's.
            is_comparable = (own.monitor, own.mode) == (note.monitor, note.mode)
            (noted if is_comparable else unrated).append(checkpoint)
    best = _best_value(noted)
    if not template.fields_in(target.name):  # It is one name, which each save overwrites.
        return NOTHING._replace(best=best, run=run)
    unrated = [checkpoint for checkpoint in unrated if (checkpoint.step or 0) <= epochs_done]
    _say_that_they_stay(unrated, target, note)
    ahead = [checkpoint for checkpoint in noted if (checkpoint.step or 0) > epochs_done]
    reached = [checkpoint for checkpoint in noted if (checkpoint.step or 0) <= epochs_done]
    return Inheritance(*_split_off_the_replaced(shown + reached), ahead, unrated, best, run)


def _last_loaded(target: Checkpoint, template: Series, note: Note) -> Optional[Checkpoint]:
    """The file of the template that this process has loaded, if the run goes on from it."""
    restored = [checkpoint.joined([template]) for checkpoint in adoption.restored_beside(target)]
    fitting = [checkpoint for checkpoint in restored if checkpoint.series == template]
    last = max(fitting, key=lambda checkpoint: checkpoint.position, default=None)
    if last and last.position > (note.epoch, note.batch or 0):
        warn_once("adoption cannot apply in %s: %s", target.directory or ".",
                  adoption.COUNTS_FROM_BELOW)
        return None
    return last


def _files_of(template: Series, directory: str) -> List[Checkpoint]:
    """Those that fit the template, less any whose note shows that somebody has renamed it."""
    found = []
    for checkpoint in scan.read(directory, sys.maxsize,
                                template.name.partition("{")[0]).checkpoints:
        fields, note = template.fields_in(checkpoint.name), checkpoint.note
        if fields is None:
            continue
        if note is None:
            found.append(checkpoint.joined([template]))
        elif note.template == template.name and int(fields.get("epoch", note.epoch)) == note.epoch:
            found.append(checkpoint.placed((template, note.epoch, note.batch or 0)))
    return found


def _run_to_go_on_with(on_disk: List[Checkpoint], loaded: Optional[Checkpoint]) -> Optional[str]:
    """That of the file which was loaded, or else of the one written last."""
    notes = {checkpoint.name: checkpoint.note
             for checkpoint in on_disk if checkpoint.note and checkpoint.note.run}
    if loaded and loaded.name in notes:
        return notes[loaded.name].run
    return max(notes.values(), key=lambda note: note.time).run if notes else None


def _best_value(noted: List[Checkpoint]) -> Optional[float]:
    scores = [(checkpoint.note.loss, checkpoint.note.value) for checkpoint in noted
              if checkpoint.note and checkpoint.note.loss is not None]
    return min(scores)[1] if scores else None


def _from_the_name(checkpoint: Checkpoint, template: Series, like: Note,
                   loaded: Optional[Checkpoint]) -> Optional[Note]:
    """A note for a file that has none, if its name shows the value and a load vouches for it."""
    fields = template.fields_in(checkpoint.name) or {}
    is_vouched_for = loaded and checkpoint.position <= loaded.position and "epoch" in fields
    if not is_vouched_for or like.monitor not in fields or checkpoint.soundness.is_unchecked:
        return None
    text = fields[like.monitor]
    note = like._replace(epoch=checkpoint.step or 0, time=checkpoint.time, value=None)
    value = decimal.Decimal(text.rstrip("%")).scaleb(-2 if text.endswith("%") else 0)
    if not math.isfinite(value):
        return note
    last_digit = 10.0 ** int(value.as_tuple().exponent)
    return note._replace(value=float(value), margin=0.4999 * last_digit)


def _split_off_the_replaced(checkpoints: List[Checkpoint]) -> Tuple[List[Checkpoint],
                                                                    List[Checkpoint]]:
    """The last written of each epoch, oldest first, and the others, which had other names."""
    by_time = sorted(checkpoints, key=lambda checkpoint: (checkpoint.note or checkpoint).time)
    last = {checkpoint.position: checkpoint for checkpoint in by_time}
    replaced = [checkpoint for checkpoint in by_time if last[checkpoint.position] is not checkpoint]
    return [last[position] for position in sorted(last)], replaced


def _say_that_they_stay(unrated: List[Checkpoint], target: Checkpoint, note: Note) -> None:
    if unrated and _settings.keep:
        command = paths.command("prune", target.directory, "--keep", str(_settings.keep),
                                "--series=" + paths.quoted(note.template))
        warn_once("adoption cannot apply to %s earlier file(s) in %s, since no note gives their "
                  "%s. They stay. To clear them, pin the best and run: %s",
                  len(unrated), target.directory or ".", note.monitor, command)
