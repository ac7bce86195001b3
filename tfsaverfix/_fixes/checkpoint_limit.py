"""The opt-in limit for a loop around tf.train.Checkpoint.save, which deletes nothing itself."""
from typing import Any, Dict, List

from .. import _settings
from .._checkpoints import formats, relocation
from .._checkpoints.record import BUNDLE, Checkpoint
from .._checkpoints.series import Series
from .._files import paths
from .._files.folder import ByFolder
from .._log import warn
from .._retention import adoption, rules
from .._retention import ledger as ledgers
from .._retention.limits import Limit
from . import saves
from . import tensorflow_modules as tf
from .wrapping import Function, Patch

# One object may write "best/ckpt" and "last/ckpt". Each has the limit to itself.
_limits: ledgers.SideTable[Dict[Series, ByFolder[Limit]]] = ledgers.SideTable(dict)


def patches() -> List[Patch]:
    return [Patch(tf.objects, name + ".save", save)
            for name in ("Checkpoint", "CheckpointV1") if hasattr(tf.objects, name)]


def save(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    keep = _settings.keep
    if not keep:
        return stock(self, *args, **kwargs)
    ledgers.of(self).has_passed_its_limit = True  # With adoption, its first save may delete.
    with saves.under_way(saves.Save(self)):
        prefix = stock(self, *args, **kwargs)
    # An asynchronous save has not been written yet. Its thread calls `save` again.
    is_asynchronous = any(getattr(given, "experimental_enable_async_checkpoint", False) is True
                          for given in (*args, *kwargs.values()))
    if not is_asynchronous and isinstance(prefix, paths.PATH_TYPES):
        saved = formats.locate(prefix)._replace(kind=BUNDLE)
        try:
            _hold(_limit_for(self, saved), saved, keep)
        except OSError as error:
            warn("cannot hold keep=%s for %s: %s", keep, saved.prefix, error)
    return prefix


def _limit_for(owner: Any, saved: Checkpoint) -> Limit:
    limits = _limits.of(owner).setdefault(saved.series, ByFolder(Limit.is_in))
    return limits.setdefault(saved.folder, Limit(ledgers.of(owner)))


def _hold(limit: Limit, saved: Checkpoint, keep: int) -> None:
    limit.add(saved)
    # Where a manager writes the series, its own limit decides for the earlier steps.
    if _settings.adopt and not ledgers.is_written_by_a_manager(saved):
        limit.adopt(adoption.claim_from_disk(saved))
    # Saves that overlap may reach the list in another order than they wrote the state file.
    named = relocation.named_latest(saved.directory)
    is_named = rules.Each("the state file names it",
                          lambda checkpoint: named and checkpoint.key == named.key)
    limit.hold(keep, [is_named])
