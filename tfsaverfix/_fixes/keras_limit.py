"""The opt-in limit for Keras's ModelCheckpoint, which also spares the best checkpoint."""
import collections
import contextlib
import decimal
import math
import os
import sys
from typing import Any, Dict, List, Optional, Set, Tuple

from .. import _settings
from .._checkpoints import formats, scan, series
from .._checkpoints.record import Checkpoint
from .._files import Info, paths
from .._log import warn, warn_once
from .._retention import adoption, rules
from .._retention import ledger as ledgers
from .._retention.ledger import SideTable
from .._retention.limits import Limit
from .wrapping import Function


class _History:
    """What one callback has written under one template."""

    def __init__(self) -> None:
        self.limit = Limit(ledgers.Ledger())
        self.values: Dict[str, float] = {}  # Of the monitored quantity, by prefix.
        self.margins: Dict[str, float] = {}  # Of those that a name shows rounded.
        self.has_adopted = False
        self.wanted: Set[Tuple[str, str]] = set()
        self.target: Optional[Tuple[str, Optional[Info]]] = None  # And how it looked beforehand.


# By template, since a program may point one callback at a new file name for each fold.
_histories: SideTable[Dict[str, _History]] = SideTable(lambda: collections.defaultdict(_History))
# For the whole process, since a callback may save another model than the one in `fit`.
_has_had_validation_data = False


def _history(callback: Any) -> _History:
    return _histories.of(callback)[str(callback.filepath)]


def should_eval(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    """`fit` asks this of its model after each epoch, but only if it has data to validate on."""
    global _has_had_validation_data
    _has_had_validation_data = True
    return stock(self, *args, **kwargs)


def file_path(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    path = stock(self, *args, **kwargs)
    if _settings.keep:
        with contextlib.suppress(OSError):
            _history(self).target = paths.text(path), _marker(paths.text(path))
    return path


def _marker(path: str) -> Optional[Info]:
    return formats.marker_info(formats.recognise(path))


def save_model(stock: Function, self: Any, epoch: Any, batch: Any, logs: Any,
               *args: Any, **kwargs: Any) -> Any:
    if not _settings.keep:
        return stock(self, epoch, batch, logs, *args, **kwargs)
    history = _history(self)
    history.target = None
    result = stock(self, epoch, batch, logs, *args, **kwargs)
    try:
        _hold_the_limit(self, history, _number((logs or {}).get(self.monitor)))
    except OSError as error:
        warn("cannot hold keep=%s for %s: %s", _settings.keep, self.filepath, error)
    return result


def _hold_the_limit(callback: Any, history: _History, value: Optional[float]) -> None:
    # The callback decides for itself whether to save, so only the files tell.
    if history.target is None or _marker(history.target[0]) in (None, history.target[1]):
        return
    saved = formats.recognise(history.target[0])
    history.values.pop(saved.prefix, None)
    history.margins.pop(saved.prefix, None)
    if value is not None and not math.isnan(value):
        history.values[saved.prefix] = value
    has_a_best = value is not None or _may_be_logged_later(callback)
    history.limit.add(saved)
    if _settings.adopt:
        history.limit.adopt(_adoptable(callback, history, saved, has_a_best))
    spared = {best.prefix for best in _spared(callback, history, history.limit.members())}
    history.limit.hold(_settings.keep or 1,
                       [rules.Each("a callback's best", lambda member: member.prefix in spared)])


def _may_be_logged_later(callback: Any) -> bool:
    """As with validation_freq=5. Without validation, the default "val_loss" never comes."""
    if callback.save_freq != "epoch":
        return False
    if callback.monitor != "val_loss" or _has_had_validation_data:
        return True
    # In graph mode, Keras 2 has another `fit`, which tells its callbacks.
    params = getattr(callback, "params", None) or {}
    return bool(params.get("do_validation"))


def _spared(callback: Any, history: _History, listed: List[Checkpoint]) -> List[Checkpoint]:
    """Its own best, and what another callback that writes the same names still wants."""
    def place(checkpoint: Checkpoint) -> Tuple[str, str]:
        return paths.real(checkpoint.directory), checkpoint.name

    best = _best(callback, history, listed)
    history.wanted = set(map(place, best + listed[-(_settings.keep or 1):]))
    theirs = {key for histories in _histories.values() for other in list(histories.values())
              if other is not history for key in other.wanted}
    return best + [checkpoint for checkpoint in listed if place(checkpoint) in theirs]


def _number(value: Any) -> Optional[float]:
    try:
        return float(value)
    except (TypeError, ValueError):  # It is absent, or no scalar.
        return None


def _best(callback: Any, history: _History, listed: List[Checkpoint]) -> List[Checkpoint]:
    """All that may be the best, since a name shows its value rounded."""
    rated = [checkpoint for checkpoint in listed if checkpoint.prefix in history.values]
    # Keras 3 settles the direction when the first epoch ends.
    signs = [1, -1] if callback.monitor_op is None else [-1 if callback.monitor_op(1., 0.) else 1]
    best = []
    for sign in signs if rated else []:
        losses = [sign * history.values[checkpoint.prefix] for checkpoint in rated]
        margins = [history.margins.get(checkpoint.prefix, 0) for checkpoint in rated]
        worst, first = min((loss + margin, position)
                           for position, (loss, margin) in enumerate(zip(losses, margins)))
        best += [checkpoint for position, checkpoint in enumerate(rated)
                 if position == first or losses[position] - margins[position] < worst]
    return best


def _adoptable(callback: Any, history: _History, saved: Checkpoint,
               has_a_best: bool) -> List[Checkpoint]:
    """An earlier run's files that fit the template, up to the one that this process loaded."""
    if history.has_adopted:
        return []
    history.has_adopted = True
    folder, template = os.path.split(str(callback.filepath).rstrip("/"))
    if "{" in folder:
        warn_once("adoption cannot apply to %s, since the folder's name changes", callback.filepath)
        return []

    def epoch_of(checkpoint: Checkpoint) -> int:
        return int((series.template(template).fields_in(checkpoint.name) or {}).get("epoch", -1))

    loaded = max(map(epoch_of, adoption.restored_beside(saved)), default=-1)
    if not 0 <= loaded <= epoch_of(saved):
        return []
    on_disk = scan.read(saved.directory, sys.maxsize).checkpoints
    earlier = sorted((checkpoint for checkpoint in on_disk if 0 <= epoch_of(checkpoint) <= loaded
                      and not checkpoint.soundness.is_unchecked and checkpoint.name != saved.name),
                     key=lambda checkpoint: (epoch_of(checkpoint), checkpoint.time))
    for checkpoint in earlier if has_a_best else []:
        shown = (series.template(template).fields_in(checkpoint.name) or {}).get(callback.monitor)
        if shown is None:
            warn_once("adoption cannot apply to %s: the names do not show which earlier checkpoint "
                      "had the best %s", callback.filepath, callback.monitor)
            return []
        if math.isfinite(float(shown)):
            history.values[checkpoint.prefix] = float(shown)
            history.margins[checkpoint.prefix] = 0.4999 * 10.0 ** int(
                decimal.Decimal(shown).as_tuple().exponent)
    return earlier
