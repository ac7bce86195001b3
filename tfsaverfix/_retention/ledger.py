"""What one Saver or CheckpointManager knows beyond its own list of names and times.

A checkpoint passes through these steps:

1. `note_save` or `note` remembers where its prefix leads, and the owner lists it.
2. At each later save, `respelled` and `superseded` keep the list true.
3. `surplus` says when it has to leave the list. Whoever takes it off the list goes on with it.
4. `evict` lets a rule keep it, or else hands it to `evictions`, and forgets it.
5. `delete_evicted` removes its files, at this save or a later one.

There is no lock, because a signal handler may save in the middle of a save, and a process may
fork there. So each method works from a copy of the list, and may meet an entry that another save
has forgotten already. Such an entry is noted afresh.
"""
import weakref
from typing import (
    Callable,
    Dict,
    Generic,
    Iterable,
    List,
    Optional,
    Sequence,
    Set,
    Tuple,
    TypeVar,
)

from .._checkpoints import formats, pins, record
from .._checkpoints.notes import Note
from .._checkpoints.record import NOT_LOOKED_AT, Checkpoint
from .._files.folder import Folder
from .._log import inform, warn
from . import divergence, executor, places, rules, surveys
from .evictions import Evictions
from .places import Entry as Entry
from .places import Place

MOST_REWRITES = 10  # Of the state file, by a save that others keep overtaking.
_FOREIGN = "it is outside the directories that this run saves to"
_EXAMINED_ONCE = 100  # So many of the newest entries are checked when they are first seen.
_EXAMINED_AGAIN = 8  # So many are checked again whenever their files change.

Value = TypeVar("Value")


class Ledger:
    def __init__(self) -> None:
        self.evictions = Evictions()
        self.newest: Optional[Entry] = None  # The last save that was noted.
        self.own_prefix: Optional[str] = None  # A manager's, with any step.
        # A Saver's limit, and how many entries stay beyond it. None for a list that is new.
        self.backlog: Optional[Tuple[int, int]] = None
        self.has_swept = False
        self.has_passed_its_limit = False
        # This says why the newest state file may not be on the disk.
        self.state_trouble: Optional[str] = None
        self._places: Dict[str, Place] = {}  # By prefix.
        self._own_directories: Set[Folder] = set()

    def note(self, entries: Sequence[Entry]) -> None:
        """Remembers what each prefix means now."""
        self._places.update(places.of(entries))

    def adopt(self, checkpoints: Sequence[Checkpoint]) -> List[Entry]:
        """Takes records of one directory, in which it may then delete. Returns their entries."""
        if not checkpoints:
            return []
        self.take_over(checkpoints[0].folder)
        entries = [(checkpoint.prefix, checkpoint.time) for checkpoint in checkpoints]
        for (prefix, _), checkpoint in zip(entries, checkpoints):
            unexamined = checkpoint._replace(files=(), soundness=NOT_LOOKED_AT)
            self._places[prefix] = places.now(unexamined)
        return entries

    def note_save(self, entry: Entry, kind: Optional[str],
                  companions: Optional[Tuple[str, ...]], note: Optional[Note] = None) -> Checkpoint:
        place = places.of([entry], kind)[entry[0]]
        saved = place.checkpoint._replace(note=note)
        self.evictions.note_save(saved)
        self._places[entry[0]] = place._replace(checkpoint=saved, written=True,
                                                companions=companions)
        self.take_over(saved.folder)
        self.newest = entry
        return saved

    def wrote(self, prefix: str) -> bool:
        return self._place(prefix).written

    def is_in(self, entry: Entry, directory: str) -> bool:
        return places.is_in(self._place(entry[0]), directory)

    def owns(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.folder in self._own_directories

    def take_over(self, folder: Folder) -> None:
        """Allows deletion in a directory."""
        self._own_directories.add(folder)

    def _place(self, prefix: str) -> Place:
        place = self._places.get(prefix)
        return place or self._places.setdefault(prefix, places.of([(prefix, 0)])[prefix])

    def records(self, entries: Sequence[Entry]) -> List[Checkpoint]:
        found = [(self._place(prefix).checkpoint, time) for prefix, time in entries]
        return [checkpoint if checkpoint.time == time else checkpoint._replace(time=time)
                for checkpoint, time in found]

    def tidy(self, saved: Checkpoint, *lists: List[Entry]) -> None:
        """Respells entries and drops superseded ones, in place. The lists come oldest first."""
        for entries in lists:
            before = list(entries)
            respelled = self.respelled(before, saved)
            if respelled != before:
                entries[:len(before)] = respelled
        for stale in self.superseded([entry for entries in lists for entry in entries]):
            for entries in lists:
                if take_off(entries, stale):
                    break

    def respelled(self, entries: Sequence[Entry], saved: Checkpoint) -> List[Entry]:
        """The list, once each prefix leads to its checkpoint again after a chdir or a rename."""
        checkpoints = self.records(entries)
        folders = {checkpoint.directory for checkpoint in checkpoints}
        ids = {folder: Folder.at(folder) for folder in folders}
        result = []
        for (prefix, time), checkpoint in zip(entries, checkpoints):
            now = ids[checkpoint.directory]
            is_unmoved = now == checkpoint.folder
            spelling = prefix if is_unmoved else self._follow(prefix, now, saved)
            if spelling is not None:
                result.append((spelling, time))
        return result

    def _follow(self, prefix: str, id_now: Folder,
                saved: Checkpoint) -> Optional[str]:
        """The new spelling of a prefix whose directory is another now. None drops the entry."""
        old = self._place(prefix)
        new = places.followed(old, id_now, saved)
        self._places.pop(prefix, None)
        if new is None:
            if places.marker(old.checkpoint):  # Stock would delete this namesake.
                warn("keeping %s, since %s", prefix, executor.ELSEWHERE)
            return None
        if new.checkpoint.directory != old.checkpoint.directory:
            prefix = new.checkpoint.prefix
        self._places[prefix] = new
        if self.owns(old.checkpoint):
            self.take_over(new.checkpoint.folder)
        return prefix

    def superseded(self, entries: Sequence[Entry]) -> List[Entry]:
        """The entries whose checkpoint the list names again later, in whatever spelling."""
        checkpoints = self.records(entries)
        if len({checkpoint.name.lower() for checkpoint in checkpoints}) == len(entries):
            return []
        keys = [checkpoint.key for checkpoint in checkpoints]
        last = {key: position for position, key in enumerate(keys)}
        stale = [entry for position, entry in enumerate(entries) if last[keys[position]] > position]
        still_listed = {entries[position][0] for position in last.values()}
        for prefix in {entry[0] for entry in stale} - still_listed:
            self._places.pop(prefix, None)
        return stale

    def surplus(self, entries: Sequence[Entry], limit: int, spare: Sequence[rules.Rule] = (),
                milestones: Optional[rules.Rule] = None) -> List[Entry]:
        """The entries that have to leave the list. What a rule spares stays listed, to go later.

        A milestone leaves all the same, since it would be none if it were judged out of its turn.
        """
        if len(entries) <= limit:
            return []
        self.has_passed_its_limit = True
        self._examine(entries)
        members, newest = self.records(entries), rules.Newest(limit)
        decisions = rules.plan(members, [newest, *spare, divergence.LastWithoutNaN()],
                               guards=[pins.reason_to_keep])
        beyond = [(entry, decision) for entry, decision in zip(entries, decisions)
                  if decision.reason != newest.reason]
        leaving = [decision.checkpoint for _, decision in beyond]
        lasting = set(milestones.keeps(leaving)) if milestones else set()
        for (prefix, _), decision in beyond:
            if decision.keep:
                self._say_why_it_stays(prefix, decision, members)
        return [entry for index, (entry, decision) in enumerate(beyond)
                if not decision.keep or index in lasting]

    def _say_why_it_stays(self, prefix: str, decision: rules.Decision,
                          members: List[Checkpoint]) -> None:
        place = self._place(prefix)
        if place.spared_for == decision.reason:
            return
        self._places[prefix] = place._replace(spared_for=decision.reason)
        if decision.reason == divergence.REASON:
            warn("%s", divergence.warning(members, decision.checkpoint))
        else:
            inform("keeping %s: %s", decision.checkpoint.prefix, decision.reason)

    def _examine(self, entries: Sequence[Entry]) -> None:
        """Fills in the soundness of the newest entries, which a crash is likeliest to damage."""
        for age, (prefix, _) in enumerate(reversed(entries[-_EXAMINED_ONCE:])):
            place = self._place(prefix)
            is_new, is_recent = place.checkpoint.soundness == NOT_LOOKED_AT, age < _EXAMINED_AGAIN
            if not place.checkpoint.folder.is_local:  # Each look costs several requests.
                is_due = is_new and is_recent and not place.written
            else:
                is_due = is_new or (is_recent and not places.is_as_it_was(place))
            if is_due:
                self._places[prefix] = places.examined(place)

    def evict(self, entries: Sequence[Entry], spare: Sequence[rules.Rule], reason: str,
              companions: Tuple[str, ...] = ()) -> None:
        """Takes entries that have left the list. `companions` is for those that others wrote."""
        foreign = rules.Each(_FOREIGN, lambda checkpoint: not self.owns(checkpoint))
        decisions = rules.plan(self.records(entries), [foreign, *spare], reason)
        for (prefix, _), decision in zip(entries, decisions):
            if not decision.keep:
                place = self._place(prefix)
                own = place.companions
                self.evictions.add(decision, place, companions if own is None else own)
            elif decision.reason == _FOREIGN and decision.checkpoint.folder.was_found:
                warn("keeping %s, since %s", decision.checkpoint.prefix, decision.reason)
            else:
                inform("keeping %s: %s", decision.checkpoint.prefix, decision.reason)
            self._places.pop(prefix, None)

    def delete_evicted(self, listed: Iterable[Entry]) -> None:
        """Takes the live list: an older copy may still name what another save has evicted."""
        self.evictions.carry_out(lambda: self.records(list(listed)), self.state_trouble)

    def clear_leftovers(self, prefix: str, state_name: str, meta_suffix: Optional[str]) -> None:
        """Deletes what killed saves of the prefix's series have left."""
        saved = formats.locate(prefix)
        survey = surveys.of(saved, afresh=not self.has_swept)
        self.has_swept = True
        survey.sweep(saved, state_name, meta_suffix)


def clear_late_companions(saved: Checkpoint, companions: Tuple[str, ...]) -> None:
    """Deletes what a save wrote beside a checkpoint that was gone by then."""
    if formats.check(saved) == record.MISSING:
        late = saved._replace(files=tuple(f"{saved.stem}.{suffix}" for suffix in companions))
        executor.execute(rules.plan([late], [], "it was evicted while it was being saved"))


def take_off(entries: List[Entry], entry: Entry) -> bool:
    """False if a save in another thread, or in a signal handler, came first."""
    try:
        entries.remove(entry)
    except ValueError:
        return False
    return True


class SideTable(Generic[Value]):
    """Data about objects, kept off them so that they copy and pickle as before."""

    def __init__(self, make: Callable[[], Value]):
        self._make = make
        self._values: Dict[int, Value] = {}  # By id, since a subclass may not hash.

    def of(self, owner: object) -> Value:
        if id(owner) not in self._values:
            # Not at exit, when a handler may still save.
            weakref.finalize(owner, self._values.pop, id(owner), None).atexit = False
            self._values.setdefault(id(owner), self._make())
        return self._values[id(owner)]

    def values(self) -> List[Value]:
        return list(self._values.values())


_ledgers = SideTable(Ledger)
of = _ledgers.of


def is_written_by_a_manager(checkpoint: Checkpoint) -> bool:
    """Whether a live manager writes the checkpoint's series, in that directory."""
    prefixes = [ledger.own_prefix for ledger in _ledgers.values() if ledger.own_prefix]
    return any(own.folder == checkpoint.folder and own.series == checkpoint.series
               for own in formats.locate_all(prefixes))
