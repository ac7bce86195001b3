"""What one Saver or CheckpointManager knows beyond its own list of names and times."""
import threading
import weakref
from typing import Dict, Hashable, Iterable, List, NamedTuple, Optional, Set, Tuple

from . import _checkpoint, _leftovers, _paths, _storage
from ._checkpoint import Checkpoint
from ._log import warn

Entry = Tuple[str, float]  # A prefix as the user spelled it, and when it was saved.

_SURVEYS_KEPT = 8


class Layout(NamedTuple):
    """How this owner wrote a checkpoint."""

    version: int
    suffixes: Optional[Tuple[str, ...]]  # Its companion files, where known.


class _Evicted(NamedTuple):
    time: float
    version: Optional[int]
    suffixes: Tuple[str, ...]
    undeleted: Optional[List[str]] = None  # Set once a deletion has failed.


class Ledger:
    """Remembers where each listed name pointed when it was listed, and deletes the evicted."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.committed: Optional[Entry] = None  # The newest in a manager's state file.
        self._pins: Dict[str, Checkpoint] = {}
        self._written: Dict[Checkpoint, Layout] = {}
        self._evicted: Dict[Checkpoint, _Evicted] = {}
        self._saved_to: Set[str] = set()
        self._surveys: Dict[str, _leftovers.Survey] = {}

    def pin(self, prefix: str) -> Checkpoint:
        if prefix not in self._pins:
            self._pins[prefix] = _checkpoint.locate(prefix)
        return self._pins[prefix]

    def pin_afresh(self, prefixes: Iterable[str]) -> None:
        self._pins.update((prefix, _checkpoint.locate(prefix)) for prefix in prefixes)

    def wrote(self, checkpoint: Checkpoint) -> bool:
        return checkpoint in self._written

    def record(self, newest: str, layout: Layout, *lists: List[Entry]) -> None:
        """Notes a save, and makes room for it in the owner's lists.

        Each checkpoint stays there once, under its last spelling. A name that has come to mean
        something else, after a chdir for instance, gives way to the absolute prefix.
        """
        saved = _checkpoint.locate(newest)
        pins = {newest: saved}
        resolved = {_paths.split(newest)[0]: saved.directory}
        identities: Dict[str, Hashable] = {}

        def identity(checkpoint: Checkpoint) -> Hashable:
            if checkpoint.directory not in identities:
                identities[checkpoint.directory] = _paths.identity(checkpoint.directory)
            return identities[checkpoint.directory], checkpoint.name

        seen = {identity(saved)}
        for entries in reversed(lists):
            kept = []
            for prefix, time in reversed(entries):
                checkpoint = self.pin(prefix)
                if identity(checkpoint) in seen:
                    continue
                seen.add(identity(checkpoint))
                folder = _paths.split(_paths.text(prefix))[0]
                if folder not in resolved:
                    resolved[folder] = _paths.resolve(folder)
                prefix = prefix if resolved[folder] == checkpoint.directory else checkpoint.prefix
                pins[prefix] = checkpoint
                kept.append((prefix, time))
            entries[:] = reversed(kept)
        self._pins = pins
        self._written = {one: self._written[one] for one in pins.values() if one in self._written}
        self._written[saved] = layout
        self._saved_to = {checkpoint.directory for checkpoint in self._written}
        self._evicted = {one: why for one, why in self._evicted.items()
                         if identity(one) not in seen}

    def evict(self, entry: Entry, suffixes: Tuple[str, ...]) -> None:
        """Marks a checkpoint for deletion, unless it lives where this owner does not save."""
        checkpoint = self.pin(entry[0])
        if checkpoint.directory not in self._saved_to:
            warn("keeping %s, which is outside the directories that this run saves to",
                 checkpoint.prefix)
            return
        version, own_suffixes = self._written.get(checkpoint, (None, None))
        self._evicted[checkpoint] = _Evicted(
            entry[1], version, suffixes if own_suffixes is None else own_suffixes)

    def evicted(self) -> List[Entry]:
        """The evicted checkpoints that are not deleted yet."""
        return [(one.prefix, evicted.time) for one, evicted in self._evicted.items()]

    def delete_evicted(self) -> None:
        for checkpoint, evicted in list(self._evicted.items()):
            names = evicted.undeleted
            try:
                names = names or _checkpoint.files(
                    checkpoint, evicted.version or _checkpoint.version_on_disk(checkpoint),
                    evicted.suffixes, self._shard_counts(checkpoint.directory))
                failures = _checkpoint.delete(checkpoint.directory, names)
                undeleted = list(failures)
            except _storage.FAILURES as error:
                failures, undeleted = {checkpoint.name: error}, []
            if not failures:
                del self._evicted[checkpoint]
                continue
            if evicted.undeleted is None:
                warn("cannot delete %s; will try again at later saves", ", ".join(
                    f"{checkpoint.path(name)} ({_storage.cause(error)})"
                    for name, error in failures.items()))
            self._evicted[checkpoint] = evicted._replace(undeleted=undeleted)

    def clean_up(self, saved: Checkpoint, state_name: str, meta_suffix: Optional[str]) -> None:
        """Deletes evicted checkpoints and old leftovers, once a save is safely on disk."""
        survey = self._surveys.pop(saved.directory, None)
        if survey is None or not survey.is_current():
            survey = _leftovers.Survey(saved.directory)
        self._surveys[saved.directory] = survey
        if len(self._surveys) > _SURVEYS_KEPT:
            del self._surveys[next(iter(self._surveys))]
        self.delete_evicted()
        try:
            survey.sweep(saved, state_name, meta_suffix)
        except _storage.FAILURES as error:
            warn("cannot clear leftovers from %s: %s", saved.directory, _storage.cause(error))

    def _shard_counts(self, directory: str) -> Set[int]:
        survey = self._surveys.get(directory)
        return survey.shard_counts if survey else set()


# Kept off the owners, so that they copy and pickle as before. By id: a subclass may not hash.
_ledgers: Dict[int, Ledger] = {}


def of(owner: object) -> Ledger:
    if id(owner) not in _ledgers:
        # Not at exit, when a handler may still save.
        weakref.finalize(owner, _ledgers.pop, id(owner), None).atexit = False
        _ledgers.setdefault(id(owner), Ledger())
    return _ledgers[id(owner)]
