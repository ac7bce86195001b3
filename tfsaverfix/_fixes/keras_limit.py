"""The opt-in limit for Keras's ModelCheckpoint, which also spares the best checkpoint."""
import collections
import contextlib
import math
import os
import re
import string
from typing import Any, Dict, List, Optional, Set, Tuple

from .. import _settings
from .._checkpoints import formats
from .._checkpoints.record import Checkpoint, Key
from .._files import paths
from .._files.info import Info
from .._log import warn, warn_once
from .._retention import ledger as ledgers
from .._retention import limits
from .._retention.ledger import Entry
from .._retention.side_table import SideTable
from .wrapping import Function


class _History:
    """What one callback has written under one template."""

    def __init__(self) -> None:
        self.listed: List[Entry] = []
        self.values: Dict[Key, float] = {}  # Of the monitored quantity.
        self.wanted: Set[Key] = set()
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
    return formats.marker_info(formats.meant_by(path))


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
    saved = formats.meant_by(history.target[0])
    history.values.pop(saved.key, None)
    if value is not None and not math.isnan(value):
        history.values[saved.key] = value
    has_a_best = value is not None or _may_be_logged_later(callback)
    limits.hold(ledgers.of(callback), history.listed, saved,
                lambda earlier: _rated(callback, history, earlier) if has_a_best else earlier,
                lambda listed: _spared(callback, history, listed))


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
    best = _best(callback, history, listed)
    history.wanted = {one.key for one in best + listed[-(_settings.keep or 1):]}
    theirs = {key for histories in _histories.values() for other in list(histories.values())
              if other is not history for key in other.wanted}
    return best + [one for one in listed if one.key in theirs]


def _number(value: Any) -> Optional[float]:
    try:
        return float(value)
    except (TypeError, ValueError):  # It is absent, or no scalar.
        return None


def _best(callback: Any, history: _History, listed: List[Checkpoint]) -> List[Checkpoint]:
    history.values = {one.key: history.values[one.key]
                      for one in listed if one.key in history.values}
    rated = [one for one in listed if one.key in history.values]
    if not rated:
        return []
    lowest = min(rated, key=lambda one: history.values[one.key])
    highest = max(rated, key=lambda one: history.values[one.key])
    if callback.monitor_op is None:  # Keras 3 settles the direction when the first epoch ends.
        return [lowest, highest]
    return [highest if callback.monitor_op(1.0, 0.0) else lowest]


def _rated(callback: Any, history: _History, earlier: List[Checkpoint]) -> List[Checkpoint]:
    """Those of an earlier run that can be adopted without losing its best."""
    pattern = _name_pattern(os.path.basename(callback.filepath), callback.monitor)
    fits = [re.fullmatch(pattern, one.name) for one in earlier]
    values = [_number(fit.groupdict().get("value")) if fit else None for fit in fits]
    if None not in values:
        history.values.update({one.key: value for one, value in zip(earlier, values)
                               if value is not None and not math.isnan(value)})
        return earlier
    warn_once("adoption cannot apply to %s: the names do not show which earlier checkpoint had the "
              "best %s", callback.filepath, callback.monitor)
    return []


def _name_pattern(template: str, monitor: str) -> str:
    pattern = ""
    for text, field, _, _ in string.Formatter().parse(template):
        pattern += re.escape(text)
        if field is not None:
            is_value = field == monitor and "?P<value>" not in pattern
            pattern += f"({'?P<value>' if is_value else ''} *-?(?:[0-9.]+(?:e[-+][0-9]+)?|nan|inf))"
    return pattern
