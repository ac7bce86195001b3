"""ModelCheckpoint with `keep` or `adopt`: its notes, its limit, and going on after a restart."""
import contextlib
import math
import os
import time
from typing import Any, Dict, List, Optional, Set, Tuple

from .. import _settings
from .._checkpoints import formats, scan, series
from .._checkpoints.formats import isolated
from .._checkpoints.notes import Note
from .._checkpoints.record import Checkpoint
from .._files import Info, paths, storage
from .._log import audit, inform, warn, warn_once
from .._retention import inheritance, rules, surveys
from .._retention import ledger as ledgers
from .._retention.limits import Limit
from . import saves
from .wrapping import Function


class Save(saves.Save):
    """One call in which the callback decides whether to save."""

    def __init__(self, callback: Any):
        super().__init__(callback)
        self.path = ""
        self.before: Optional[Info] = None  # How the files at the path looked.
        self.note: Optional[Note] = None
        self.history: Optional[_History] = None
        self.is_noted = False
        self.has_adopted = False


class _History:
    """What one callback has under one template."""

    def __init__(self, callback: Any, epochs_done: int, run: Optional[str]):
        self.role = _role_of(callback)
        self.epochs_done = epochs_done  # When its run began.
        self.run = run
        self.limit = Limit(ledgers.of(callback))
        self.inherited = inheritance.NOTHING
        self.wanted: Set[Tuple[str, str]] = set()  # Another callback with its names spares these.


class _Callback:
    def __init__(self) -> None:
        self.first_epoch = 0
        self.next_epoch = 0
        self.run: Optional[str] = None  # Of the run that it last began at epoch 0.
        self.names, self.role = "", ""  # As they were then.
        self.histories: Dict[str, _History] = {}  # A program may change `filepath` for each fold.


_callbacks = ledgers.SideTable(_Callback)


def _role_of(callback: Any) -> str:
    return f"{callback.monitor} {callback.save_best_only}"


def save_to(path: str) -> Optional[Save]:
    """The callback's save that is writing this file, if one is."""
    save = saves.current()
    return save if isinstance(save, Save) and save.path == path else None


def on_epoch_begin(stock: Function, self: Any, epoch: Any, *args: Any, **kwargs: Any) -> Any:
    """BackupAndRestore and `initial_epoch` alike show only in the first epoch's number."""
    known = _callbacks.of(self)
    if epoch != known.next_epoch:
        known.first_epoch = epoch
    if epoch == 0:
        known.run = os.urandom(8).hex()
        known.names, known.role = str(self.filepath), _role_of(self)
        for other in _callbacks.values():  # Two callbacks of one `fit` may write the same names.
            if other.next_epoch == 1 and other.names == known.names and other.role != known.role:
                known.run = other.run
    known.next_epoch = epoch + 1
    return stock(self, epoch, *args, **kwargs)


def save_model(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    if _settings.best > 1 and not _settings.keep:
        warn_once("best=%s does not apply without keep, since nothing is deleted", _settings.best)
    if not (_settings.keep or _settings.adopt):
        return stock(self, *args, **kwargs)
    save = Save(self)
    with saves.under_way(save):
        result = stock(self, *args, **kwargs)
    try:
        if save.note and save.history:
            _finish(save, save.note, save.history)
    except Exception as error:  # A subclass may do anything, and its training has to go on.
        warn("cannot hold keep=%s for %s: %s", _settings.keep, self.filepath, error)
    return result


def file_path(stock: Function, self: Any, epoch: Any, batch: Any, logs: Any, *args: Any,
              **kwargs: Any) -> Any:
    """The callback calls this just before it compares the value with its best."""
    path = stock(self, epoch, batch, logs, *args, **kwargs)
    save = saves.current()
    if isinstance(save, Save) and save.owner is self:
        try:
            _prepare(save, paths.text(path), _note_of(self, epoch, batch, logs or {}))
        except Exception as error:  # A subclass may do anything, and its training has to go on.
            warn_once("keep and adopt cannot apply to %s: %s", str(self.filepath), str(error))
    return path


def _note_of(callback: Any, epoch: Any, batch: Any, logs: Any) -> Note:
    return Note(template=os.path.basename(str(callback.filepath).rstrip("/")), epoch=int(epoch) + 1,
                batch=None if batch is None else int(batch) + 1, time=time.time(),
                monitor=str(callback.monitor), mode=_mode(callback),
                value=_finite(logs.get(callback.monitor)))


def _prepare(save: Save, path: str, note: Note) -> None:
    known, template = _callbacks.of(save.owner), str(save.owner.filepath)
    if template not in known.histories:
        history = _History(save.owner, known.first_epoch, None if known.first_epoch else known.run)
        known.histories[template] = history
        target = formats.recognise(paths.as_the_system_reads(path))
        save.has_adopted = _inherit(save.owner, history, target, note)
    save.history = known.histories[template]
    save.before = formats.marker_info(formats.recognise(path))
    save.path, save.note = path, note._replace(run=save.history.run)


def _mode(callback: Any) -> Optional[str]:
    if callback.monitor_op is None:  # Keras 3 settles it only when the first epoch ends.
        with contextlib.suppress(ValueError, AttributeError):
            callback._set_monitor_op()
    if callback.monitor_op is None:
        return None
    return "max" if callback.monitor_op(1.0, 0.0) else "min"


def _finite(value: Any) -> Optional[float]:
    try:
        return float(value) if math.isfinite(value) else None
    except (TypeError, ValueError):  # It is absent, or no scalar.
        return None


def _inherit(callback: Any, history: _History, target: Checkpoint, note: Note) -> bool:
    """Returns whether it has adopted anything."""
    if not _settings.adopt:
        if history.epochs_done and "{" in note.template:
            warn_once("this resumed run leaves any earlier files of %s, so keep will never "
                      "delete them. To adopt them, set TFSAVERFIX_ADOPT=1", str(callback.filepath))
        return False
    if "{" in os.path.dirname(str(callback.filepath).rstrip("/")):
        warn_once("adoption cannot apply to %s, since the folder's name changes", callback.filepath)
        return False
    excess = series.beyond_limits(note.template)
    if excess:
        warn_once("adoption cannot apply to %s, since it %s", str(callback.filepath), excess)
        return False
    with contextlib.suppress(FileNotFoundError):  # Keras has yet to make the directory.
        history.inherited = inheritance.of(target, note, history.epochs_done)
        surveys.of(target, afresh=True).sweep_beside_file(target)  # The run may never save again.
    history.run = history.run or history.inherited.run
    history.limit.adopt(history.inherited.adopted)
    history.limit.adopt_as_replaced(history.inherited.replaced)
    if history.epochs_done:
        _relieve_earlier_callbacks(callback, history)
    history.wanted = set(map(_place, history.inherited.unrated))
    best = history.inherited.best
    if callback.save_best_only and best is not None and (
            callback.best is None or callback.monitor_op(best, callback.best)):
        callback.best = best
        event = f"{callback.filepath} goes on from the best noted {note.monitor}, {best}"
        inform("%s", event)
        audit(event)
    return bool(history.inherited.adopted)


def _relieve_earlier_callbacks(callback: Any, history: _History) -> None:
    """This one goes on in the place of those with its names that are not in its `fit`."""
    for known in _callbacks.values():
        other = known.histories.get(str(callback.filepath))
        is_in_step = known.next_epoch == _callbacks.of(callback).next_epoch
        if other and (other.role == history.role or not is_in_step):
            other.wanted = set()


def _finish(save: Save, note: Note, history: _History) -> None:
    # The callback decides for itself whether to save, so only the files tell.
    saved = formats.recognise(save.path)._replace(note=note)
    has_saved = formats.marker_info(saved) not in (None, save.before)
    if has_saved and not save.is_noted:
        formats.write_note(saved, note)
        isolated.trust(storage.stamp(saved.prefix))
    if not _settings.keep:
        return
    passed = _passed(history, note, has_saved)
    if has_saved:
        history.limit.add(saved)
        history.limit.adopt_as_replaced(passed)
    else:
        history.limit.adopt(passed, as_newest=True)
    if has_saved or passed or save.has_adopted:
        _hold(history, _settings.keep)


def _passed(history: _History, now: Note, has_saved: bool) -> List[Checkpoint]:
    """Those of higher epochs whose turn has come: written again, or left by a kill in mid-epoch."""
    def is_passed(checkpoint: Checkpoint) -> bool:
        is_replaced = has_saved and checkpoint.step == now.epoch
        return checkpoint.position <= (now.epoch, now.batch or 0) and (
            is_replaced or checkpoint.step == history.epochs_done + 1)

    ahead = history.inherited.ahead
    history.inherited = history.inherited._replace(
        ahead=[other for other in ahead if not is_passed(other)])
    return [other for other in ahead if is_passed(other) and not scan.has_changed(other)]


def _hold(history: _History, keep: int) -> None:
    best = rules.Best(_settings.best)
    own = rules.plan(history.limit.members(), [rules.Newest(history.limit.places(keep)), best])
    wanted = [decision.checkpoint for decision in own if decision.keep]
    history.wanted = set(map(_place, wanted + history.inherited.unrated))
    theirs = {place for other in _others(history) for place in other.wanted}
    is_theirs = rules.Each("another callback keeps it",
                           lambda checkpoint: _place(checkpoint) in theirs)
    history.limit.hold(keep, [best, is_theirs])


def _others(history: _History) -> List[_History]:
    return [other for known in _callbacks.values()
            for other in list(known.histories.values()) if other is not history]


def _place(checkpoint: Checkpoint) -> Tuple[str, str]:
    """The checkpoint's path. Its key would not do, since an inode can change during a job."""
    return paths.real(checkpoint.directory), checkpoint.name
