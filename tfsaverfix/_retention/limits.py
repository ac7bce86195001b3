"""A limit for objects that have none: tf.train.Checkpoint, and Keras's ModelCheckpoint."""
import time
from typing import Callable, List

from .. import _settings
from .._checkpoints.record import Checkpoint
from . import ledger as ledgers
from .ledger import Entry, Ledger

Choice = Callable[[List[Checkpoint]], List[Checkpoint]]


def hold(ledger: Ledger, listed: List[Entry], written: Checkpoint,
         adoptable: Callable[[], List[Checkpoint]], spare: Choice) -> None:
    """Lists a checkpoint that was just written, and deletes what is then beyond the limit."""
    keep = _settings.keep
    assert keep is not None
    entry = written.prefix, time.time()
    saved = ledger.note_save(entry, written.format, ())
    listed.append(entry)
    ledger.tidy(saved, listed)
    if _settings.adopt:
        known = {one.key for one in ledger.records(listed)}
        adopted = [(one.prefix, one.time) for one in adoptable() if one.key not in known]
        ledger.note(adopted, saved.format)
        listed[:0] = adopted
    surplus = ledger.surplus(list(listed), keep)
    spared = {one.key for one in spare(ledger.records(listed))}
    leaving = [one for one, checkpoint in zip(surplus, ledger.records(surplus))
               if checkpoint.key not in spared and ledgers.take_off(listed, one)]
    ledger.evict(leaving, [], f"beyond keep={keep}")
    ledger.delete_evicted(listed)
