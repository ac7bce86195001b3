"""Retention for tf.train.Saver.

TensorFlow's `save` still writes the tensors, the state file and the meta graph. The steps between
them are replaced, and deletion waits until all three are on disk.
"""
import contextlib
import math
import os
import threading
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from .. import _adoption, _checkpoint, _ledger, _paths, _settings, _state, _storage, _tensorflow
from .._checkpoint import Checkpoint
from .._ledger import Entry
from .._log import warn
from .._wrapping import Function, Patch
from . import _size_metric

_DEFAULT_HOURS = 10000  # keep_checkpoint_every_n_hours when the user asks for no milestones.


def patches() -> List[Patch]:
    module, management = _tensorflow.saver, _tensorflow.management
    state_writer = next(name for name in (
        "update_checkpoint_state_internal", "_update_checkpoint_state", "update_checkpoint_state"
    ) if hasattr(management, name))
    found = [
        Patch(module, "Saver.save", save, needs=("_last_checkpoints", "_next_checkpoint_time")),
        Patch(module, "Saver.restore", restore),
        Patch(module, "Saver.recover_last_checkpoints", recover_last_checkpoints),
        Patch(module, "Saver.set_last_checkpoints", set_last_checkpoints),
        Patch(module, "Saver.set_last_checkpoints_with_time", set_last_checkpoints),
        Patch(management, state_writer, write_state),
    ]
    if hasattr(module.Saver, "_RecordLastCheckpoint"):
        found += [
            Patch(module, "Saver._RecordLastCheckpoint", record),
            Patch(module, "Saver._MaybeDeleteOldCheckpoints", evict,
                  needs=("_checkpoints_to_be_deleted",)),
        ]
    else:
        found.append(Patch(module, "Saver._MaybeDeleteOldCheckpoints", record_and_evict))
    if _tensorflow.objects:
        found.append(
            Patch(_tensorflow.objects, _tensorflow.OBJECT_SAVER + ".restore", restore_objects))
    return found + _size_metric.patches(module)


class _Save:
    """One call of Saver.save, as the steps inside it need to know it."""

    def __init__(self, saver: Any, state_name: str, suffixes: Tuple[str, ...]):
        self.saver = saver
        self.state_name = state_name
        self.suffixes = suffixes
        self.saved: Optional[Checkpoint] = None
        self.rewrite_state: Optional[Callable[[], None]] = None


_thread = threading.local()


@contextlib.contextmanager
def _under_way(call: _Save) -> Iterator[None]:
    outer = getattr(_thread, "save", None)
    _thread.save = call
    try:
        yield
    finally:
        _thread.save = outer


def _save_of(saver: Any) -> Optional[_Save]:
    """None when a subclass's own `save` calls the steps."""
    call: Optional[_Save] = getattr(_thread, "save", None)
    return call if call and call.saver is saver else None


def save(stock: Function, self: Any, sess: Any, save_path: Any, global_step: Any = None,
         latest_filename: Optional[str] = None, meta_graph_suffix: str = "meta",
         *args: Any, **kwargs: Any) -> Any:
    spelled = _paths.text(save_path)
    path = _writable(spelled)
    suffixes = (meta_graph_suffix,) + (("debug",) if kwargs.get("save_debug_info") else ())
    call = _Save(self, latest_filename or _state.DEFAULT_NAME, suffixes)
    ledger = _ledger.of(self)
    with ledger.lock:
        with _under_way(call):
            prefix = stock(self, sess, path, global_step, latest_filename, meta_graph_suffix,
                           *args, **kwargs)
        if prefix is None:  # A Saver without variables.
            return None
        ledger.clean_up(
            call.saved or _checkpoint.locate(prefix), call.state_name, meta_graph_suffix)
        if call.rewrite_state:
            try:
                call.rewrite_state()
            except _storage.FAILURES as error:
                warn("the state file beside %s lists deleted checkpoints until the next save: %s",
                     prefix, _storage.cause(error))
    return prefix if path == spelled else spelled + prefix[len(path):]


def _writable(path: str) -> str:
    if _paths.is_remote(path):
        return _paths.tidy(path)
    if (1, 0) <= _tensorflow.VERSION < (1, 15) and not os.path.dirname(path):
        return os.path.join(os.curdir, path)  # These releases find no parent for a bare name.
    return path


def record(stock: Function, self: Any, latest_save_path: str) -> None:
    limit = self.saver_def.max_to_keep
    if not limit:
        return
    call, ledger = _save_of(self), _ledger.of(self)
    queue = _queue(self)
    listed = list(self._last_checkpoints)  # The list may be the user's own.
    layout = _ledger.Layout(self.saver_def.version, call.suffixes if call else None)
    ledger.record(latest_save_path, layout, queue, listed)
    if call:
        call.saved = ledger.pin(latest_save_path)
        listed = _inherit(call, call.saved, _paths.split(latest_save_path)[0], listed)
    # TensorFlow's own tests, and users' too, replace the clock inside its module.
    listed.append((latest_save_path, _tensorflow.saver.time.time()))
    limit = max(limit, 1)
    queue += listed[:-limit]
    self._last_checkpoints = listed[-limit:]


def _queue(saver: Any) -> List[Entry]:
    """Checkpoints past the limit, not judged yet. The oldest releases lack the attribute."""
    queue: List[Entry] = vars(saver).setdefault("_checkpoints_to_be_deleted", [])
    return queue


def _inherit(call: _Save, saved: Checkpoint, folder: str, listed: List[Entry]) -> List[Entry]:
    """Puts an earlier run's checkpoints on the list, or says that they are left behind."""
    saver, ledger = call.saver, _ledger.of(call.saver)
    try:
        inheritance = _adoption.claim(saved, call.state_name)
    except _storage.FAILURES as error:
        warn("cannot tell which checkpoints the earlier run listed: %s", _storage.cause(error))
        return listed
    if inheritance is None:
        return listed
    known = {ledger.pin(prefix) for prefix, _ in ledger.evicted() + _queue(saver) + listed}
    left = [one for one in inheritance.checkpoints if one.checkpoint not in known | {saved}]
    if not _settings.adopt:
        if left:
            warn("this resumed run drops %d earlier checkpoint(s) in %s from the list, so "
                 "max_to_keep will never delete them. To adopt them in future runs, set "
                 "TFSAVERFIX_ADOPT=1 or call tfsaverfix.install(adopt=True)",
                 len(left), saved.directory)
        return listed
    times = {one.checkpoint: one.time for one in inheritance.checkpoints}
    if times and _keeps_milestones(saver):
        start = inheritance.period_start or min(times.values())
        saver._next_checkpoint_time = start + _period(saver)
    left.sort(key=lambda one: one.whole)  # A damaged one must not outlast a whole one.
    adopted = [(_paths.join(folder, one.checkpoint.name), one.time) for one in left]
    ledger.pin_afresh(prefix for prefix, _ in adopted)
    # Recovered entries carry file times; the state's are the ones that the schedule began with.
    return adopted + [
        (prefix, time if time == math.inf or ledger.wrote(ledger.pin(prefix))
         else times.get(ledger.pin(prefix), time)) for prefix, time in listed]


def write_state(stock: Function, save_dir: Any, model_checkpoint_path: Any,
                all_model_checkpoint_paths: Any = None, *args: Any, **kwargs: Any) -> None:
    call: Optional[_Save] = getattr(_thread, "save", None)
    if call is None or call.saved is None:
        stock(save_dir, model_checkpoint_path, all_model_checkpoint_paths, *args, **kwargs)
        return
    saver, saved, ledger = call.saver, call.saved, _ledger.of(call.saver)
    written: List[Entry] = []

    def spelling(prefix: str) -> str:
        checkpoint = ledger.pin(prefix)
        if checkpoint.directory == saved.directory:
            return os.path.join(save_dir, checkpoint.name)
        # TensorFlow makes a relative prefix fit the state file only if save_dir is relative too.
        misfit = os.path.isabs(save_dir) and not os.path.isabs(prefix)
        return checkpoint.prefix if misfit else prefix

    def write() -> None:
        # With adoption the evicted stay listed until they are gone, so that a kill leaks nothing.
        entries = ledger.evicted() + _queue(saver) if _settings.adopt else []
        entries += saver._last_checkpoints
        if entries != written:
            written[:] = entries
            stock(save_dir, spelling(model_checkpoint_path),
                  [spelling(prefix) for prefix, _ in entries],
                  *args, **dict(kwargs, **_schedule(saver, entries)))

    write()
    call.rewrite_state = write if _settings.adopt else None


def _schedule(saver: Any, entries: List[Entry]) -> Dict[str, Any]:
    """The state fields from which an adopting run goes on with the milestone schedule."""
    if not (_keeps_milestones(saver) and _state.HAS_TIMESTAMPS):
        return {}
    return {"all_model_checkpoint_timestamps": [time for _, time in entries],
            "last_preserved_timestamp": saver._next_checkpoint_time - _period(saver)}


def evict(stock: Function, self: Any, meta_graph_suffix: str = "meta") -> None:
    ledger, queue = _ledger.of(self), _queue(self)
    while queue:
        entry = queue.pop(0)
        if not _is_milestone(self, entry[1], (queue or self._last_checkpoints or [entry])[0][1]):
            ledger.evict(entry, (meta_graph_suffix,))
    if _save_of(self) is None:
        ledger.delete_evicted()


def record_and_evict(stock: Function, self: Any, latest_save_path: str,
                     meta_graph_suffix: str = "meta") -> None:
    record(stock, self, latest_save_path)
    evict(stock, self, meta_graph_suffix)


def _period(saver: Any) -> float:
    return float(saver.saver_def.keep_checkpoint_every_n_hours * 3600)


def _keeps_milestones(saver: Any) -> bool:
    """Whether the milestone schedule has to outlive this process."""
    return _settings.adopt and 0 < saver.saver_def.keep_checkpoint_every_n_hours < _DEFAULT_HOURS


def _is_milestone(saver: Any, time: float, successor_time: float) -> bool:
    """Whether keep_checkpoint_every_n_hours spares an evicted checkpoint. Moves the schedule on."""
    period = _period(saver)
    lasting = _keeps_milestones(saver) and time != math.inf  # set_last_checkpoints gives inf.
    if lasting and not _state.HAS_TIMESTAMPS:
        # With nowhere to store a schedule, keep the last one of each period of the calendar.
        return time // period != successor_time // period
    if time <= saver._next_checkpoint_time:
        return False
    # After a long pause, one milestone stands for all the periods that were missed.
    missed = math.ceil((time - saver._next_checkpoint_time) / period) if lasting else 1
    saver._next_checkpoint_time += missed * period
    return True


def restore(stock: Function, self: Any, sess: Any, save_path: Any,
            *args: Any, **kwargs: Any) -> Any:
    return _noted(save_path, stock(self, sess, save_path, *args, **kwargs))


def restore_objects(stock: Function, self: Any, save_path: Any, *args: Any, **kwargs: Any) -> Any:
    return _noted(save_path, stock(self, save_path, *args, **kwargs))


def _noted(save_path: Any, result: Any) -> Any:
    if isinstance(save_path, _paths.PATH_TYPES):
        _adoption.note_restore(_checkpoint.locate(save_path))
    return result


def recover_last_checkpoints(stock: Function, self: Any, checkpoint_paths: Any) -> None:
    times = [(prefix, _checkpoint.mtime(_checkpoint.locate(prefix)))
             for prefix in map(_paths.text, checkpoint_paths)]
    self.set_last_checkpoints_with_time([entry for entry in times if entry[1] is not None])


def set_last_checkpoints(stock: Function, self: Any, *args: Any, **kwargs: Any) -> None:
    stock(self, *args, **kwargs)
    _ledger.of(self).pin_afresh(prefix for prefix, _ in self._last_checkpoints)
