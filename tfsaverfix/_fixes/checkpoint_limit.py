"""The opt-in limit for a loop around tf.train.Checkpoint.save, which deletes nothing itself."""
from typing import Any, Dict, Hashable, List, Tuple

from .. import _settings
from .._checkpoints import formats, record, resuming
from .._checkpoints.record import BUNDLE, Checkpoint
from .._files import paths
from .._log import warn
from .._retention import adoption, limits
from .._retention import ledger as ledgers
from .._retention.ledger import Entry
from .._retention.side_table import SideTable
from . import sync
from . import tensorflow_modules as tf
from .wrapping import Function, Patch

# One object may write "best/ckpt" and "last/ckpt". Each has the limit to itself.
_lists: SideTable[Dict[Tuple[Hashable, str], List[Entry]]] = SideTable(dict)


def patches() -> List[Patch]:
    return [Patch(tf.objects, name + ".save", save)
            for name in ("Checkpoint", "CheckpointV1") if hasattr(tf.objects, name)]


def save(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    with sync.state_file(bool(_settings.keep)):
        prefix = stock(self, *args, **kwargs)
    # An asynchronous save has not been written yet. Its thread calls `save` again.
    is_asynchronous = any(getattr(one, "experimental_enable_async_checkpoint", False) is True
                          for one in (*args, *kwargs.values()))
    if _settings.keep and not is_asynchronous and isinstance(prefix, paths.PATH_TYPES):
        saved = formats.locate(prefix)._replace(format=BUNDLE)
        try:
            limits.hold(ledgers.of(self), _list_for(self, saved), saved,
                        lambda: _earlier_steps(saved), lambda _: _latest_in(saved.directory))
        except OSError as error:
            warn("cannot hold keep=%s for %s: %s", _settings.keep, saved.prefix, error)
    return prefix


def _list_for(owner: Any, saved: Checkpoint) -> List[Entry]:
    lists, key = _lists.of(owner), (saved.home, saved.series)
    if key not in lists:  # The directory may have got a new inode.
        ledger = ledgers.of(owner)
        for old, entries in list(lists.items()):
            if old[1] == saved.series and any(ledger.is_beside(e, saved) for e in entries[::-1]):
                lists[key] = lists.pop(old, entries)
    return lists.setdefault(key, [])


def _earlier_steps(saved: Checkpoint) -> List[Checkpoint]:
    """None where a manager writes the series, since its own limit decides then."""
    managed = record.at(ledgers.prefixes_of_managers())
    if any((own.home, own.series) == (saved.home, saved.series) for own in managed):
        return []
    return adoption.claim_from_disk(saved)


def _latest_in(directory: str) -> List[Checkpoint]:
    """Saves that overlap may reach the list in another order than they wrote the state file."""
    latest = resuming.named_latest(directory)
    # Nothing resumes from an unusable state file, and the newest N stay in any case.
    return [latest] if latest else []
