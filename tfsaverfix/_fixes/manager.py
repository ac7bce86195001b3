"""Retention for tf.train.CheckpointManager: translates between its fields and the ledger."""
import collections
import contextlib
from typing import Any, List, Optional, Set

from .._checkpoints import formats, latest, scan, state
from .._checkpoints.formats import bundle
from .._checkpoints.record import BUNDLE, Checkpoint
from .._files import paths, storage
from .._files.folder import Folder
from .._log import warn_once
from .._retention import ledger as ledgers
from .._retention import milestones, rules
from .._retention.ledger import Entry, Ledger
from . import checkpoint_limit, overwriting, saves, size_metric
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
        Patch(module, "CheckpointManager.save", save),
        Patch(module, "CheckpointManager._record_state", record_state),
        Patch(module, "CheckpointManager._sweep", sweep),
    ] + size_metric.patches(tf.objects) + checkpoint_limit.patches() + overwriting.patches()


def init(stock: Function, self: Any, checkpoint: Any, directory: Any,
         *args: Any, **kwargs: Any) -> None:
    if isinstance(directory, paths.PATH_TYPES):
        directory = paths.as_stored(paths.text(directory))
    stock(self, checkpoint, directory, *args, **kwargs)
    ledger = ledgers.of(self)
    ledger.note(_listed(self))
    ledger.own_prefix = _own_prefix(self)
    if self._latest_checkpoint:
        with contextlib.suppress(OSError):
            named, own = formats.locate_all([self._latest_checkpoint, ledger.own_prefix])
            if not named.shares_series_with(own):
                _go_on_from_its_own_series(self, checkpoint, named, own)


def _go_on_from_its_own_series(manager: Any, root: Any, named: Checkpoint, own: Checkpoint) -> None:
    """model.save_weights("run/final") writes the state file too, and so takes over the latest."""
    newest = latest.on_disk(scan.series_of(own))
    if newest is None:
        return
    if _may_restore(formats.checked(named), root, newest):
        series = paths.quoted(own.series.name)
        command = paths.command("repair", own.directory, "--series", series, "--yes")
        warn_once("the latest in the state file, %s, is not of this manager's series. To go on "
                  "from %s instead, run: %s", named.prefix, newest.prefix, command)
    else:
        manager._latest_checkpoint = newest.prefix
        warn_once("the latest in the state file, %s, holds nothing of this manager's objects, so "
                  "it goes on from %s", named.prefix, newest.prefix)


def _may_restore(named: Checkpoint, root: Any, own: Checkpoint) -> bool:
    """Whether its root has a child that the manager's has, now or in the manager's own newest."""
    if not (formats.is_object_based(named) and formats.is_object_based(own)):
        return True  # A Saver's is matched by the names of variables, which may not exist yet.
    roots = root, getattr(getattr(getattr(root, "_saver", None), "_graph_view", None), "root", root)
    children = _children(named)
    return bool(children & _children(own)) or any(
        one._lookup_dependency(name) is not None for one in roots for name in children)


def _children(checkpoint: Checkpoint) -> Set[str]:
    """Less those that any two have in common. A compiled model has an optimizer of its own."""
    return {tensor.name.partition("/")[0] for tensor in formats.inspect(checkpoint).tensors()} - {
        "", bundle.OBJECT_GRAPH, "save_counter", "optimizer"}


def save(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    ledger = ledgers.of(self)
    if not ledger.has_swept:  # Old leftovers may have filled the disk, so that no save succeeds.
        ledger.clear_leftovers(_own_prefix(self), state.DEFAULT_NAME, None)
    return stock(self, *args, **kwargs)


def _own_prefix(manager: Any) -> str:
    """A prefix that stands for the manager's whole series."""
    return f"{manager._checkpoint_prefix}-0"


def _listed(manager: Any) -> List[Entry]:
    return list(manager._maybe_delete.items())


def _unnoted_save(manager: Any) -> Optional[Entry]:
    """The entry that `save` has just added, if the ledger has not seen it."""
    prefix = manager._latest_checkpoint
    entry = prefix, manager._maybe_delete.get(prefix)
    saved_here = entry[1] is not None and prefix.startswith(manager._checkpoint_prefix)
    return entry if saved_here and entry != ledgers.of(manager).newest else None


def record_state(stock: Function, self: Any) -> None:
    ledger, entry = ledgers.of(self), _unnoted_save(self)
    if entry:
        saved = ledger.note_save(entry, BUNDLE, ())
        listed = _listed(self)
        respelled = ledger.respelled(listed, saved)
        if respelled != listed:
            last = dict(respelled)  # Two entries may now be spelled alike.
            self._maybe_delete = collections.OrderedDict(
                (prefix, time) for prefix, time in respelled if last[prefix] == time)
        for stale in ledger.superseded(_listed(self)):
            _take_off_the_list(self, stale)
    if 0 < (self._max_to_keep or 0) < len(self._maybe_delete):
        ledger.has_passed_its_limit = True
    with saves.under_way(saves.Save(self)):
        _write_the_newest_list(stock, self)


def _write_the_newest_list(write: Function, manager: Any) -> None:
    """Another save may overtake this one, and delete all that it is about to write."""
    written = _listed(manager)
    write(manager)
    for _ in range(ledgers.MOST_REWRITES):
        if _listed(manager) == written:
            return
        written = _listed(manager)
        # TensorFlow refuses a list that another save is halfway through. That save writes next.
        with contextlib.suppress(ValueError):
            write(manager)


def sweep(stock: Function, self: Any) -> None:
    if self._latest_checkpoint is None:
        return
    if _unnoted_save(self):
        # Up to 1.14, TensorFlow sweeps before it writes the state. On a full disk it has to.
        with contextlib.suppress(tf.errors.OpError):
            self._record_state()
    ledger = ledgers.of(self)
    limit = self._max_to_keep
    surplus = ledger.surplus(_listed(self), limit, milestones=_schedule(self)) if limit else []
    leaving = [entry for entry in surplus if _take_off_the_list(self, entry)]
    if leaving:
        _evict(self, ledger, leaving)
    ledger.delete_evicted(self._maybe_delete.items())
    ledger.clear_leftovers(self._latest_checkpoint, state.DEFAULT_NAME, None)


def _take_off_the_list(manager: Any, entry: Entry) -> bool:
    """False if a save in another thread, or in a signal handler, came first."""
    time = manager._maybe_delete.pop(entry[0], None)
    if time not in (None, entry[1]):  # It was saved again.
        manager._maybe_delete[entry[0]] = time
    return bool(time == entry[1])


def _schedule(manager: Any) -> Optional[milestones.Milestones]:
    hours = manager._keep_checkpoint_every_n_hours
    if not hours:
        return None
    return milestones.ManagerMilestones(hours * 3600, manager._last_preserved_timestamp)


def _evict(manager: Any, ledger: Ledger, entries: List[Entry]) -> None:
    checkpoints = ledger.records(entries)
    for checkpoint in checkpoints:
        if not ledger.owns(checkpoint) and _is_own_folder(manager, checkpoint.directory):
            ledger.take_over(checkpoint.folder)
    spare: List[rules.Rule] = []
    schedule = _schedule(manager)
    if schedule:
        manager._last_preserved_timestamp = schedule.mark_after(checkpoints)
        spare.append(schedule)
    # Two managers that share a directory also share its state file, and so their lists.
    spare.append(rules.Each("another manager writes its series",
                            lambda checkpoint: _is_anothers(manager, checkpoint)))
    ledger.evict(entries, spare, f"beyond max_to_keep={manager._max_to_keep}")


def _is_anothers(manager: Any, checkpoint: Checkpoint) -> bool:
    own = formats.locate(_own_prefix(manager))
    is_own = own.folder == checkpoint.folder and own.series == checkpoint.series
    return not is_own and ledgers.is_written_by_a_manager(checkpoint)


def _is_own_folder(manager: Any, directory: str) -> bool:
    """The manager's directory is, and so is a subfolder that has no state file of its own."""
    if Folder.at(directory) == Folder.at(manager._directory):
        return True
    try:
        return (paths.is_below(directory, manager._directory)
                and storage.info(paths.join(directory, state.DEFAULT_NAME)) is None)
    except OSError:
        return False
