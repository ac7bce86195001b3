"""Retention for tf.train.CheckpointManager: translates between its fields and the ledger."""
import collections
import contextlib
from typing import Any, List

from .._checkpoints import record, state
from .._files import paths, storage
from .._retention import ledger as ledgers
from .._retention import policy
from .._retention.ledger import Entry, Ledger
from . import size_metric
from . import tensorflow_modules as tf
from .wrapping import Function, Patch


def patches() -> List[Patch]:
    module = tf.management
    if not hasattr(module, "CheckpointManager"):
        return []
    return [
        Patch(module, "CheckpointManager.__init__", init, needs=(
            "_maybe_delete", "_latest_checkpoint", "_checkpoint_prefix", "_max_to_keep",
            "_directory", "_keep_checkpoint_every_n_hours", "_last_preserved_timestamp")),
        Patch(module, "CheckpointManager._record_state", record_state),
        Patch(module, "CheckpointManager._sweep", sweep),
    ] + size_metric.patches(tf.objects)


def init(stock: Function, self: Any, checkpoint: Any, directory: Any,
         *args: Any, **kwargs: Any) -> None:
    if isinstance(directory, paths.PATH_TYPES):
        directory = paths.as_stored(paths.text(directory))
    stock(self, checkpoint, directory, *args, **kwargs)
    ledgers.of(self).note(_listed(self))


def _listed(manager: Any) -> List[Entry]:
    return list(manager._maybe_delete.items())


def _unnoted_save(manager: Any) -> List[Entry]:
    """The entry that `save` has just added, if the ledger has not seen it."""
    prefix = manager._latest_checkpoint
    entry = prefix, manager._maybe_delete.get(prefix)
    saved_here = entry[1] is not None and prefix.startswith(manager._checkpoint_prefix)
    return [entry] if saved_here and entry != ledgers.of(manager).newest else []


def record_state(stock: Function, self: Any) -> None:
    ledger = ledgers.of(self)
    for entry in _unnoted_save(self):
        saved = ledger.note_save(entry, record.BUNDLE, ())
        listed = _listed(self)
        respelled = ledger.respelled(listed, saved)
        if respelled != listed:
            last = dict(respelled)  # Two entries may now be spelled alike.
            self._maybe_delete = collections.OrderedDict(
                (prefix, time) for prefix, time in respelled if last[prefix] == time)
        for stale in ledger.superseded(_listed(self)):
            _take_off_the_list(self, stale)
    stock(self)


def sweep(stock: Function, self: Any) -> None:
    if self._latest_checkpoint is None:
        return
    if _unnoted_save(self):
        # TensorFlow 1.12 sweeps before it writes the state. On a full disk it has to.
        with contextlib.suppress(tf.errors.OpError):
            self._record_state()
    ledger = ledgers.of(self)
    if self._max_to_keep:
        _evict(self, ledger, [entry for entry in ledger.surplus(_listed(self), self._max_to_keep)
                              if _take_off_the_list(self, entry)])
    ledger.delete_evicted(_listed(self))
    ledger.clear_leftovers(self._latest_checkpoint, state.DEFAULT_NAME, None)


def _take_off_the_list(manager: Any, entry: Entry) -> bool:
    """False if a save in another thread, or in a signal handler, came first."""
    time = manager._maybe_delete.pop(entry[0], None)
    if time not in (None, entry[1]):  # It was saved again.
        manager._maybe_delete[entry[0]] = time
    return bool(time == entry[1])


def _evict(manager: Any, ledger: Ledger, entries: List[Entry]) -> None:
    checkpoints = ledger.records(entries)
    for checkpoint in checkpoints:
        if not ledger.owns(checkpoint) and _is_own_subfolder(manager, checkpoint.directory):
            ledger.take_over(checkpoint.home)
    rules = []
    if manager._keep_checkpoint_every_n_hours:
        rules.append(policy.ManagerMilestones(
            manager._keep_checkpoint_every_n_hours * 3600, manager._last_preserved_timestamp))
        manager._last_preserved_timestamp = rules[0].mark_after(checkpoints)
    ledger.evict(entries, rules, f"beyond max_to_keep={manager._max_to_keep}")


def _is_own_subfolder(manager: Any, directory: str) -> bool:
    """As after checkpoint_name="attempt1/ckpt". One with a state file is another run's."""
    try:
        return (paths.is_below(directory, manager._directory)
                and storage.info(paths.join(directory, state.DEFAULT_NAME)) is None)
    except OSError:
        return False
