"""ModelCheckpoint: its notes, its best across a restart, and with `keep` its limit."""
import contextlib
import os
import time
from typing import Any, Dict, List, Optional, Set, Tuple

from .. import _settings
from .._checkpoints import formats, scan, series
from .._checkpoints.formats import isolated
from .._checkpoints.notes import Note
from .._checkpoints.record import KERAS, Checkpoint
from .._files import Info, paths, replace, storage
from .._log import audit, inform, warn, warn_once
from .._retention import keras_adoption, rules, set_aside, sweeping
from .._retention.own_list import OwnList
from .._retention.writer import Writer
from . import current_save, keras_notes, keras_runs
from .keras_runs import Fit
from .side_table import SideTable
from .wrapping import Function


class _Output:
    """What one callback has written, and has adopted, under one template."""

    def __init__(self) -> None:
        self.writer = Writer(OwnList())
        self.inherited = keras_adoption.NOTHING
        self.wanted: Set[Tuple[str, str]] = set()  # Another callback with its names spares these.
        self.to_beat: Optional[Note] = None  # The run's best, where only the chief knows it.
        self.has_seen_the_monitor = False
        self.has_warned_of_the_best = False


class _Callback:
    def __init__(self) -> None:
        self.fit: Optional[Fit] = None
        self.outputs: Dict[str, _Output] = {}  # A program may change `filepath` for each fold.


class _Attempt:
    """What a callback is about to write, if it decides to."""

    def __init__(self, fit: Fit, output: _Output, note: Note, path: str):
        self.fit, self.output, self.note, self.path = fit, output, note, path
        self.before: Optional[Info] = None  # How the files at the path looked.
        self.has_adopted = False


class _Save(current_save.Save):
    """One call in which the callback decides whether to save."""

    def __init__(self, callback: Any):
        super().__init__(callback)
        self.attempt: Optional[_Attempt] = None
        self.cleanup = contextlib.ExitStack()


_callbacks = SideTable(lambda _: _Callback())


def note_for(path: str) -> Optional[Note]:
    """The note for this file, if a callback is writing it."""
    save = current_save.get()
    attempt = save.attempt if isinstance(save, _Save) else None
    is_wanted = attempt and attempt.path == path and "notes" not in _settings.disabled
    return attempt.note if attempt and is_wanted else None


def set_model(stock: Function, self: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    if hasattr(self, "save_best_only") and model is not None:  # It is a ModelCheckpoint.
        with contextlib.suppress(TypeError):  # A stand-in for a model may take no weak reference.
            keras_runs.set_model(model)
    return stock(self, model, *args, **kwargs)


def on_epoch_begin(stock: Function, self: Any, epoch: Any, *args: Any, **kwargs: Any) -> Any:
    with contextlib.suppress(TypeError):
        _fit_of(self, int(epoch))
    return stock(self, epoch, *args, **kwargs)


def _fit_of(callback: Any, first_epoch: int) -> Fit:
    known = _callbacks.of(callback)
    known.fit = keras_runs.fit_of(callback.model, first_epoch, known.fit)
    return known.fit


def save_model(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    if _settings.best > 1 and not _settings.keep:
        warn_once("best=%s does not apply without keep, since nothing is deleted", _settings.best)
    if getattr(getattr(self, "_options", None), "experimental_enable_async_checkpoint", False):
        if _settings.keep or _settings.adopt:
            warn_once("keep and adopt cannot apply to %s, since it is written asynchronously",
                      str(self.filepath))
        return stock(self, *args, **kwargs)
    save = _Save(self)
    with current_save.under_way(save), save.cleanup:
        result = stock(self, *args, **kwargs)
    try:
        if save.attempt:
            _finish(save.attempt)
    except Exception as error:  # A subclass may do anything, and its training has to go on.
        warn("cannot look after the checkpoints of %s: %s", self.filepath, error)
    return result


def file_path(stock: Function, self: Any, epoch: Any, batch: Any, logs: Any, *args: Any,
              **kwargs: Any) -> Any:
    """The callback calls this just before it compares the value with its best."""
    path = stock(self, epoch, batch, logs, *args, **kwargs)
    save = current_save.get()
    if not isinstance(save, _Save) or save.owner is not self:
        return path
    try:
        if not keras_runs.is_chief(self.model):
            return path
        attempt = save.attempt = _prepare(self, paths.text(path), epoch, batch, logs or {})
        if attempt.output.to_beat and not attempt.note.beats(attempt.output.to_beat):
            # Workers that disagree on whether to save die in a collective. So the chief saves
            # whenever the others do, and like them it throws the result away.
            folder = save.cleanup.enter_context(replace.temporary_folder(attempt.path.rstrip("/")))
            return os.path.join(folder, os.path.basename(attempt.path))
        if attempt.before and _replaces_the_best(self, attempt.note, logs or {}):
            _set_aside(attempt)
    except Exception as error:  # A subclass may do anything, and its training has to go on.
        warn_once("cannot look after the checkpoints of %s: %s", str(self.filepath), str(error))
    return path


def _prepare(callback: Any, path: str, epoch: Any, batch: Any, logs: Any) -> _Attempt:
    fit = _fit_of(callback, 0)  # A subclass may keep on_epoch_begin to itself.
    outputs, template = _callbacks.of(callback).outputs, str(callback.filepath)
    if template not in outputs:
        outputs[template] = _Output()
    attempt = _Attempt(fit, outputs[template],
                       keras_notes.of(callback, epoch, batch, logs, fit.run), path)
    attempt.output.has_seen_the_monitor |= callback.monitor in logs
    if paths.is_remote(path) and not _settings.keep:  # A URI gets no note, and each look is dear.
        attempt.path = ""
        return attempt
    if attempt.output not in fit.outputs:
        fit.outputs.append(attempt.output)
        attempt.output.inherited, attempt.output.to_beat = keras_adoption.NOTHING, None
        _go_on_with_the_run(callback, attempt)
    attempt.before = formats.fingerprint(formats.recognise(path))
    return attempt


def _replaces_the_best(callback: Any, note: Note, logs: Any) -> bool:
    """Whether a callback with save_best_only is going to save."""
    if not note.best_only:
        return False
    if logs.get(callback.monitor) is None:  # Keras 2 then skips the save, and Keras 3 does not.
        return hasattr(callback, "_should_save_model")
    return callback.best is None or (
        note.value is not None and bool(callback.monitor_op(note.value, callback.best)))


def _set_aside(attempt: _Attempt) -> None:
    warning = set_aside.keep_if_better(formats.recognise(attempt.path), attempt.note,
                                       attempt.fit.descends_from)
    if warning and not attempt.output.has_warned_of_the_best:
        attempt.output.has_warned_of_the_best = True
        warn("%s", warning)


def _go_on_with_the_run(callback: Any, attempt: _Attempt) -> None:
    """Takes over the best score and, with `adopt`, the files of the run that was resumed."""
    fit, output, note = attempt.fit, attempt.output, attempt.note
    template = str(callback.filepath)
    goes_on = fit.is_resumed or fit.may_be_any_runs
    is_new = fit.first_epoch and not output.writer.list.entries()
    if is_new and "{" in template and _settings.keep and not (_settings.adopt and goes_on):
        warn_once("this fit leaves any earlier files of %s, so keep will never delete them. To "
                  "adopt them, set TFSAVERFIX_ADOPT=1, and load the model from one of them or use "
                  "BackupAndRestore", template)
    if not goes_on or not (_settings.adopt or (fit.is_restored and note.best_only)):
        return
    obstacle = series.beyond_limits(note.template)
    if "{" in os.path.dirname(template.rstrip("/")):
        obstacle = "has a folder whose name changes"
    if obstacle:
        if _settings.adopt:
            warn_once("adoption cannot apply to %s, since it %s", template, obstacle)
        return
    target = formats.recognise(paths.as_the_system_reads(attempt.path))
    try:
        inherited = keras_adoption.of(target, note, fit.first_epoch)
    except FileNotFoundError:  # Keras has yet to make the directory.
        return
    # The run may never save again.
    sweeping.listing_of(target, afresh=True).sweep_beside_file(target)
    if note.best_only and inherited.best:
        _go_on_from(callback, output, inherited.best)
    if _settings.adopt:
        keras_adoption.say_what_stays(inherited, target, note)
        output.inherited = inherited
        output.writer.list.adopt(inherited.adopted)
        output.writer.list.adopt(inherited.replaced, as_replaced=True)
        output.wanted = set(map(_real_path, inherited.unrated))
        attempt.has_adopted = bool(inherited.adopted)


def _go_on_from(callback: Any, output: _Output, best: Note) -> None:
    if callback.best is not None and not callback.monitor_op(best.value, callback.best):
        return
    if keras_runs.has_several_workers(callback.model):
        output.to_beat = best
    else:
        callback.best = best.value
    event = f"{callback.filepath} goes on from the best noted {best.monitor}, {best.value}"
    inform("%s", event)
    audit(event)


def _finish(attempt: _Attempt) -> None:
    output, note = attempt.output, attempt.note
    if not attempt.path:
        return
    # The callback decides for itself whether to save, so only the files tell.
    saved = formats.recognise(attempt.path)._replace(note=note)
    has_saved = formats.fingerprint(saved) not in (None, attempt.before)
    if has_saved:
        if saved.kind == KERAS:
            isolated.trust(storage.stamp(saved.prefix))
        elif _wants_a_note_file(note):
            formats.write_note(saved, note)
        if note.best_only:
            set_aside.drop_if_beaten(saved, note)
    if not _settings.keep:
        return
    passed = _passed(attempt, has_saved)
    if has_saved:
        output.writer.add_save((saved.prefix, time.time()), saved.kind, note=note)
    output.writer.list.adopt(passed, as_newest=not has_saved, as_replaced=has_saved)
    if has_saved or passed or attempt.has_adopted:
        _hold(attempt, _settings.keep)


def _wants_a_note_file(note: Note) -> bool:
    """Whether a note in TensorFlow's formats is of enough use to be worth one more file."""
    has_one_best = note.best_only and "{" not in note.template
    is_of_use = bool(_settings.keep or _settings.adopt or has_one_best)
    return is_of_use and "notes" not in _settings.disabled


def _passed(attempt: _Attempt, has_saved: bool) -> List[Checkpoint]:
    """Takes the files of later epochs whose turn has come off the waiting list."""
    # They have been written again, or were left by a kill in mid-epoch.
    output, now = attempt.output, attempt.note

    def is_passed(checkpoint: Checkpoint) -> bool:
        is_replaced = has_saved and checkpoint.step == now.epoch
        return checkpoint.position <= (now.epoch, now.batch or 0) and (
            is_replaced or checkpoint.step == attempt.fit.first_epoch + 1)

    ahead = output.inherited.ahead
    output.inherited = output.inherited._replace(
        ahead=[other for other in ahead if not is_passed(other)])
    return [other for other in ahead if is_passed(other) and not scan.has_changed(other)]


def _hold(attempt: _Attempt, keep: int) -> None:
    output = attempt.output
    if len(output.writer.list.entries()) > keep:
        _say_what_is_unknown(attempt)
    theirs = {path for other in attempt.fit.outputs if other is not output
              for path in other.wanted}
    is_theirs = rules.Each("another callback keeps it",
                           lambda checkpoint: _real_path(checkpoint) in theirs)
    plan = output.writer.decide(keep, [rules.Best(), is_theirs])
    wanted = [decision.checkpoint for decision in plan
              if decision.keep and decision.reason != is_theirs.reason]
    output.wanted = set(map(_real_path, wanted + output.inherited.unrated))
    output.writer.delete()


def _say_what_is_unknown(attempt: _Attempt) -> None:
    note = attempt.note
    if not attempt.output.has_seen_the_monitor:
        warn_once("keep can keep no best of %s, since %s is never logged. Pass monitor= to "
                  "ModelCheckpoint", note.template, note.monitor)
    elif not note.is_mode_known:
        warn_once("Keras only guesses whether a higher %s is better, so both the highest and the "
                  "lowest of %s stay. Pass mode= to ModelCheckpoint to settle it",
                  note.monitor, note.template)


def _real_path(checkpoint: Checkpoint) -> Tuple[str, str]:
    """Returns what identifies a file between callbacks."""
    # The checkpoint's key would not do, since an inode can change during a job.
    return checkpoint.folder.real_path(), checkpoint.name
