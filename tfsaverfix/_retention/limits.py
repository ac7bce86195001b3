"""A limit for objects that have none: tf.train.Checkpoint, and Keras's ModelCheckpoint."""
import time
from typing import Callable, List

from .. import _settings
from .._checkpoints import record
from .._checkpoints.record import Checkpoint
from . import adoption
from . import ledger as ledgers
from .ledger import Entry, Ledger

Choice = Callable[[List[Checkpoint]], List[Checkpoint]]


def hold(ledger: Ledger, listed: List[Entry], written: Checkpoint,
         adoptable: Choice = lambda every: every, spare: Choice = lambda _: []) -> None:
    """Lists a checkpoint that was just written, and deletes what is then beyond the limit."""
    keep = _settings.keep
    assert keep is not None
    entry = written.prefix, time.time()
    saved = ledger.note_save(entry, written.format, ())
    listed.append(entry)
    if _settings.adopt and not _is_a_managers(saved):
        known = {one.key for one in ledger.records(listed)}
        earlier = [one for one in adoption.claim_from_disk(saved) if one.key not in known]
        adopted = [(one.prefix, one.time) for one in (adoptable(earlier) if earlier else [])]
        ledger.note(adopted, saved.format)
        listed[:0] = adopted
    ledger.tidy(saved, listed)
    surplus = ledger.surplus(list(listed), keep)
    spared = {one.key for one in spare(ledger.records(listed))}
    leaving = [one for one, checkpoint in zip(surplus, ledger.records(surplus))
               if checkpoint.key not in spared and ledgers.take_off(listed, one)]
    ledger.evict(leaving, [], f"beyond keep={keep}")
    ledger.delete_evicted(listed)


def _is_a_managers(saved: Checkpoint) -> bool:
    """Its own limit decides for the earlier steps then."""
    return any((one.home, one.series) == (saved.home, saved.series)
               for one in record.at(ledgers.prefixes_of_managers()))
