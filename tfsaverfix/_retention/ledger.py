"""What one Saver or CheckpointManager knows beyond its own list of names and times.

There is no lock, because a signal handler may save in the middle of a save, and a process may
fork there. Instead each change is a single operation on a dict or a set, and each method works
from a copy of the owner's list.
"""
import weakref
from typing import Dict, Hashable, List, Optional, Sequence, Set, Tuple

from .._checkpoints import formats, record
from .._checkpoints.record import Checkpoint, Key
from .._files import paths, storage
from .._log import warn
from . import executor, places, policy, surveys
from .places import Entry as Entry
from .places import Place
from .policy import Decision

_FOREIGN = "it is outside the directories that this run saves to"


class Ledger:
    def __init__(self) -> None:
        self.newest: Optional[Entry] = None  # The last save that was noted.
        self._places: Dict[str, Place] = {}
        self._companions: Dict[str, Tuple[str, ...]] = {}  # Suffixes, by each prefix written.
        self._own_directories: Set[Optional[Hashable]] = set()
        self._evicted: Dict[Key, Decision] = {}  # Until their files are gone.
        self._complaints: Set[Key] = set()
        self._has_swept = False

    def note(self, entries: Sequence[Entry]) -> None:
        """Remembers what each prefix means now."""
        self._places.update(places.of(entries))

    def note_save(self, entry: Entry, format: Optional[str],
                  companions: Optional[Tuple[str, ...]]) -> Checkpoint:
        prefix = entry[0]
        place = places.of([entry])[prefix]
        saved = place.checkpoint._replace(format=format)
        self._evicted.pop(saved.key, None)
        self._places[prefix] = place._replace(checkpoint=saved)
        if companions is not None:
            self._companions[prefix] = companions
        self._own_directories.add(saved.home)
        self.newest = entry
        return saved

    def wrote(self, prefix: str) -> bool:
        return self._place(prefix).checkpoint.format is not None

    def owns(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.home in self._own_directories

    def take_over(self, home: Optional[Hashable]) -> None:
        """Allows deletion in a directory that this owner has not saved to itself."""
        self._own_directories.add(home)

    def _forget(self, prefix: str) -> None:
        self._places.pop(prefix, None)
        self._companions.pop(prefix, None)

    def _place(self, prefix: str) -> Place:
        # A subclass or a copy may hold entries that were never noted.
        return self._places.get(prefix) or self._places.setdefault(
            prefix, places.of([(prefix, 0)])[prefix])

    def records(self, entries: Sequence[Entry]) -> List[Checkpoint]:
        found = []
        for prefix, time in entries:
            place = self._place(prefix)
            if place.checkpoint.time != time:
                place = place._replace(checkpoint=place.checkpoint._replace(time=time))
                self._places[prefix] = place
            found.append(place.checkpoint)
        return found

    def respelled(self, entries: Sequence[Entry], saved: Checkpoint) -> List[Entry]:
        """The list, once each prefix leads to its checkpoint again after a chdir or a rename.

        An entry whose prefix now leads to another run's directory, with no way back, is dropped.
        """
        checkpoints = self.records(entries)
        homes = {folder: paths.identity(folder) for folder in {c.directory for c in checkpoints}}
        result = []
        for (prefix, time), checkpoint in zip(entries, checkpoints):
            now = homes[checkpoint.directory]
            spelling = prefix if now == checkpoint.home else self._follow(prefix, now, saved)
            if spelling is not None:
                result.append((spelling, time))
        return result

    def _follow(self, prefix: str, home_now: Optional[Hashable],
                saved: Checkpoint) -> Optional[str]:
        place = self._place(prefix)
        checkpoint = place.checkpoint
        if checkpoint.home is None or places.holds(checkpoint.directory, place):
            self._places[prefix] = place._replace(checkpoint=checkpoint._replace(home=home_now))
            if self.owns(checkpoint):
                self._own_directories.add(home_now)
            return prefix
        directory = places.way_back(place, saved)
        if directory is not None:
            moved = checkpoint._replace(directory=directory)
            self._places[moved.prefix] = place._replace(checkpoint=moved)
            if prefix in self._companions:
                self._companions[moved.prefix] = self._companions[prefix]
            self._forget(prefix)
            return moved.prefix
        if home_now is None:  # Its directory is gone, so the prefix harms nobody.
            return prefix
        if places.holds(place.real_directory, place) or _exists(checkpoint):
            warn("keeping %s, since %s", prefix, executor.ELSEWHERE)
        self._forget(prefix)
        return None

    def superseded(self, entries: Sequence[Entry]) -> List[Entry]:
        """The entries whose checkpoint the list names again later, in whatever spelling."""
        if len({one.name.lower() for one in self.records(entries)}) == len(entries):
            return []
        keys = [(one.home or one.directory, one.key) for one in self.records(entries)]
        last = {key: position for position, key in enumerate(keys)}
        stale = [entry for position, entry in enumerate(entries) if last[keys[position]] > position]
        for prefix in {one[0] for one in stale} - {entries[one][0] for one in last.values()}:
            self._forget(prefix)
        return stale

    def surplus(self, entries: Sequence[Entry], limit: int) -> List[Entry]:
        """The entries that have to leave the list."""
        if len(entries) <= limit:
            return []
        decisions = policy.plan(self.records(entries), [policy.Newest(limit)])
        return [entry for entry, decision in zip(entries, decisions) if not decision.keep]

    def evict(self, entries: Sequence[Entry], rules: Sequence[policy.Rule], reason: str,
              companions: Tuple[str, ...] = ()) -> None:
        """Marks entries that have left the list for deletion, unless a rule keeps them."""
        checkpoints = [one if self.owns(one) else one._replace(protection=_FOREIGN)
                       for one in self.records(entries)]
        for (prefix, _), decision in zip(entries, policy.plan(checkpoints, rules, reason)):
            checkpoint = decision.checkpoint
            if not decision.keep:
                files = _files(checkpoint, self._companions.get(prefix, companions))
                self._evicted[checkpoint.key] = decision._replace(
                    checkpoint=checkpoint._replace(files=files))
            elif checkpoint.protection and checkpoint.home is not None:
                warn("keeping %s, since %s", checkpoint.prefix, decision.reason)
            self._forget(prefix)

    def evicted(self) -> List[Checkpoint]:
        """The evicted checkpoints that are not deleted yet."""
        return [one.checkpoint for one in list(self._evicted.values())]

    def delete_evicted(self, listed: Sequence[Entry]) -> None:
        """What cannot go now is tried again at the next save."""
        doomed = list(self._evicted.values())
        if not doomed:
            return
        survivors = [Decision(one, True, "on the list") for one in self.records(listed)]
        left = {outcome.checkpoint.key: outcome for outcome in executor.execute(
            doomed + survivors, lambda one: None if one.key in self._evicted else "saved again")}
        for decision in doomed:
            key = decision.checkpoint.key
            outcome = left.get(key)
            if outcome is None or outcome.spared == executor.ELSEWHERE:
                self._evicted.pop(key, None)
                self._complaints.discard(key)
            elif key in self._evicted and key not in self._complaints:
                self._complaints.add(key)
                _complain(outcome)

    def clear_late_companions(self, prefix: str, saved: Checkpoint,
                              companions: Tuple[str, ...]) -> None:
        """Another save may have evicted a checkpoint before its meta graph was written."""
        if prefix not in self._places and (saved.key in self._evicted or not _exists(saved)):
            late = saved._replace(files=tuple(f"{saved.stem}.{suffix}" for suffix in companions))
            executor.execute(policy.plan([late], [], "it was evicted while it was being saved"))

    def clear_leftovers(self, prefix: str, state_name: str, meta_suffix: Optional[str]) -> None:
        """Deletes what killed saves of the prefix's series have left."""
        (saved,) = record.at([prefix])
        survey = surveys.of(saved, afresh=not self._has_swept)
        self._has_swept = True
        survey.sweep(saved, state_name, meta_suffix)


def _exists(checkpoint: Checkpoint) -> bool:
    try:
        return formats.exists(checkpoint)
    except OSError:
        return False


def _files(checkpoint: Checkpoint, companions: Tuple[str, ...]) -> Tuple[str, ...]:
    try:
        return tuple(formats.files(checkpoint, companions, surveys.of(checkpoint).shard_counts))
    except OSError as error:
        warn("keeping %s, whose files cannot be found: %s", checkpoint.prefix, storage.cause(error))
        return ()


def _complain(outcome: executor.Outcome) -> None:
    if outcome.spared:
        warn("keeping %s for now, since %s", outcome.checkpoint.prefix, outcome.spared)
    else:
        warn("cannot delete %s; will try again at later saves", executor.describe(outcome))


# Kept off the owners, so that they copy and pickle as before. By id: a subclass may not hash.
_ledgers: Dict[int, Ledger] = {}


def of(owner: object) -> Ledger:
    if id(owner) not in _ledgers:
        # Not at exit, when a handler may still save.
        weakref.finalize(owner, _ledgers.pop, id(owner), None).atexit = False
        _ledgers.setdefault(id(owner), Ledger())
    return _ledgers[id(owner)]
