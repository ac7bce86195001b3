"""A limit for objects that have none: tf.train.Checkpoint, and Keras's ModelCheckpoint."""
import time
from typing import List, Sequence, Set

from .._checkpoints.record import Checkpoint
from . import ledger as ledgers
from .ledger import Entry, Ledger
from .rules import Rule


class Limit:
    """The list that a Saver would keep of one series."""

    def __init__(self, ledger: Ledger):
        self._ledger = ledger
        self._listed: List[Entry] = []
        self._replaced: Set[Entry] = set()

    def members(self) -> List[Checkpoint]:
        return self._ledger.records(list(self._listed))

    def is_in(self, directory: str) -> bool:
        return any(self._ledger.is_in(entry, directory) for entry in self._listed[::-1])

    def add(self, written: Checkpoint) -> None:
        entry = written.prefix, time.time()
        saved = self._ledger.note_save(entry, written.kind, (), written.note)
        self._listed.append(entry)
        self._ledger.tidy(saved, self._listed)

    def adopt(self, earlier: Sequence[Checkpoint], as_newest: bool = False) -> None:
        """Puts an earlier run's checkpoints before its own, or else after them."""
        self._insert(earlier, len(self._listed) if as_newest else 0)

    def adopt_as_replaced(self, earlier: Sequence[Checkpoint]) -> None:
        """They get no place among the newest, so they go unless a rule spares them."""
        after_the_others = len(self._replaced.intersection(self._listed))
        self._replaced.update(self._insert(earlier, after_the_others))

    def _insert(self, earlier: Sequence[Checkpoint], place: int) -> List[Entry]:
        known = {checkpoint.key for checkpoint in self.members()} if earlier else set()
        entries = self._ledger.adopt([other for other in earlier if other.key not in known])
        self._listed[place:place] = entries
        return entries

    def places(self, keep: int) -> int:
        """How many of the newest stay."""
        return max(1, min(keep, len(set(self._listed) - self._replaced)))

    def hold(self, keep: int, spare: Sequence[Rule]) -> None:
        """Deletes what is beyond the limit, unless one of the rules spares it."""
        surplus = self._ledger.surplus(list(self._listed), self.places(keep), spare)
        leaving = [entry for entry in surplus if ledgers.take_off(self._listed, entry)]
        self._ledger.evict(leaving, [], f"beyond keep={keep}")
        self._ledger.delete_evicted(self._listed)
