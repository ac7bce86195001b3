"""Retention for tf.train.CheckpointManager."""
import collections
from typing import Any, List, Tuple

from .. import _checkpoint, _ledger, _paths, _state, _tensorflow
from .._wrapping import Function, Patch
from . import _size_metric

_LAYOUT = _ledger.Layout(_checkpoint.V2, ())


def patches() -> List[Patch]:
    module = _tensorflow.management
    if not hasattr(module, "CheckpointManager"):
        return []
    return [
        Patch(module, "CheckpointManager.__init__", init, needs=(
            "_maybe_delete", "_latest_checkpoint", "_checkpoint_prefix", "_max_to_keep",
            "_keep_checkpoint_every_n_hours", "_last_preserved_timestamp")),
        Patch(module, "CheckpointManager._record_state", record_state),
        Patch(module, "CheckpointManager._sweep", sweep),
    ] + _size_metric.patches(_tensorflow.objects)


def init(stock: Function, self: Any, checkpoint: Any, directory: Any,
         *args: Any, **kwargs: Any) -> None:
    if isinstance(directory, _paths.PATH_TYPES):
        directory = _paths.text(directory)
        if _paths.is_remote(directory):
            directory = _paths.resolve(directory)
    stock(self, checkpoint, directory, *args, **kwargs)
    _ledger.of(self).pin_afresh(self._maybe_delete)


def _newest(manager: Any) -> Tuple[str, float]:
    return manager._latest_checkpoint, manager._maybe_delete.get(manager._latest_checkpoint)


def record_state(stock: Function, self: Any) -> None:
    ledger = _ledger.of(self)
    with ledger.lock:
        prefix, time = newest = _newest(self)
        saved_here = time is not None and prefix.startswith(self._checkpoint_prefix)
        if saved_here and ledger.committed != newest:
            listed = [entry for entry in self._maybe_delete.items() if entry[0] != prefix]
            ledger.record(prefix, _LAYOUT, listed)
            self._maybe_delete = collections.OrderedDict(listed + [newest])
        stock(self)
        ledger.committed = newest


def sweep(stock: Function, self: Any) -> None:
    ledger = _ledger.of(self)
    with ledger.lock:
        if self._latest_checkpoint is None:
            return
        if ledger.committed != _newest(self):  # TensorFlow 1.12 sweeps before it commits.
            self._record_state()
        hours = self._keep_checkpoint_every_n_hours
        while self._max_to_keep and len(self._maybe_delete) > self._max_to_keep:
            prefix, time = self._maybe_delete.popitem(last=False)
            if hours and time - hours * 3600 >= self._last_preserved_timestamp:
                self._last_preserved_timestamp = time
            else:
                ledger.evict((prefix, time), ())
        ledger.clean_up(ledger.pin(self._latest_checkpoint), _state.DEFAULT_NAME, None)
