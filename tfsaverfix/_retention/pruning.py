"""Plans for whole directories, and carries them out beside a job that may still be running."""
import collections
import time
from typing import Dict, Hashable, List, NamedTuple, Optional, Sequence, Set

from .._checkpoints import inventory, listing, pins, soundness, state, state_files
from .._checkpoints.inventory import Directory
from .._checkpoints.record import Checkpoint, Key, Progress
from .._checkpoints.state_files import StateFile
from .._files import paths, storage
from .._files.info import Info
from . import executor, milestones, policy, protections, proving
from .executor import Outcome
from .policy import Decision
from .selection import Selection

_BATCH = 500  # Checkpoints between two looks at the state files.
_CROWD = 2000


class Plan(NamedTuple):
    directory: Directory
    series: List[List[Decision]]

    @property
    def decisions(self) -> List[Decision]:
        """One for each checkpoint that has files."""
        return [one for series in self.series for one in series if one.checkpoint.files]


def rules(keep: int, every_n_steps: Optional[int] = None,
          every_n_hours: Optional[float] = None) -> List[policy.Rule]:
    chosen: List[policy.Rule] = [
        policy.HighestSteps(keep), policy.HighestBeyondLatest(keep), policy.NewestListed(keep)]
    arriving = policy.MayBeArriving(list(chosen))
    if every_n_steps:
        chosen.append(policy.EveryNSteps(every_n_steps))
    if every_n_hours:
        chosen.append(milestones.EveryNHours(every_n_hours))
    return chosen + [policy.Stepless(), policy.Unchecked(), policy.NothingBetter(), arriving,
                     policy.PartsOfTheLatest(), policy.LastWritten(), policy.OnlyResemblesOne()]


def plan(directories: List[Directory], chosen: Sequence[policy.Rule],
         selection: Selection) -> List[Plan]:
    needed = protections.references(directories)
    plans = []
    for directory in selection.regrouped(directories):
        protected = protections.protect(directory, needed, selection, time.time())
        plans.append(Plan(directory, [policy.plan(series, chosen) for series in protected]))
    return plans


def verified(plans: List[Plan], progress: Progress) -> List[Plan]:
    return [one._replace(series=[proving.proved(series, progress) for series in one.series])
            for one in plans]


def would_delete(directories: List[Directory], chosen: Sequence[policy.Rule],
                 selection: Selection) -> bool:
    """Where the first of a crowd are too many already, the whole crowd need not be planned."""
    first = [one._replace(checkpoints=one.checkpoints[:_CROWD]) for one in directories]
    return any(not decision.keep for sample in (first, directories)
               for one in plan(sample, chosen, selection) for decision in one.decisions)


def carry_out(plans: List[Plan], progress: Progress) -> List[Outcome]:
    """Returns an outcome for each checkpoint that was to go, and is still there."""
    outcomes = []
    state_paths = _state_files_by_target([one.directory for one in plans])
    for directory, all_series in plans:
        watch = _Watch(directory.home, state_paths[directory.home])
        for series in all_series:
            kept = [one for one in series if one.keep]
            doomed = [one for one in series if not one.keep and one.checkpoint.files]
            for start in range(0, len(doomed), _BATCH):
                batch = doomed[start:start + _BATCH]
                outcomes += executor.execute(batch + watch.survivors(kept), watch.reason_to_spare)
                progress(len(batch))
    return outcomes


def _state_files_by_target(directories: List[Directory]) -> Dict[Optional[Hashable], Set[str]]:
    """For each directory, the paths of its own state files and of those that point into it."""
    found: Dict[Optional[Hashable], Set[str]] = collections.defaultdict(set)
    for directory in directories:
        path = inventory.stored_path(directory.path)
        found[directory.home].add(paths.join(path, state.DEFAULT_NAME))
        for state_file in directory.live_states:
            for home in {directory.home, *(one.home for one in state_file.meaning.values())}:
                found[home].add(paths.join(path, state_file.name))
    return found


class _Watch:
    """Sees what another process has done to a directory since it was scanned."""

    def __init__(self, home: Optional[Hashable], state_paths: Set[str]):
        self._stamps: Dict[str, Optional[Info]] = dict.fromkeys(state_paths)
        self._latest: Dict[str, List[Checkpoint]] = {}  # By state file.
        self._home = home
        self._needed: Set[str] = set()  # The names that have been the latest.
        self._trouble: Optional[str] = None

    def survivors(self, kept: List[Decision]) -> List[Decision]:
        """The newest of the kept that still loads. A job that deleted them all has a newer one."""
        self._read_the_state_files()
        whole = [one.checkpoint for one in kept if one.checkpoint.soundness.is_whole]
        newer = [one for found in self._latest.values() for one in found
                 if whole and one.key not in {old.key for old in whole}
                 and one.home == whole[0].home and one.shares_series_with(whole[-1])]
        examined = []
        for checkpoint in whole[::-1] + newer:
            examined.append(Decision(soundness.checked(checkpoint), True, "kept"))
            if examined[-1].checkpoint.soundness.is_whole:
                break
        return examined

    def _read_the_state_files(self) -> None:
        self._trouble = None
        for name, stamp in self._stamps.items():
            try:
                now = storage.info(name)
                found = state_files.read(*paths.split(name)) if now != stamp else None
            except OSError:
                self._trouble = f"{name} cannot be read"
                continue
            if found and found.cannot_be_opened:
                self._trouble = f"{name} cannot be read"
            elif found:
                self._stamps[name], self._latest[name] = now, found.latest
                self._needed.update(
                    paths.fold_case(one.name) for one in found.latest if one.home == self._home)

    def reason_to_spare(self, checkpoint: Checkpoint) -> Optional[str]:
        if self._trouble:
            return self._trouble
        if paths.fold_case(checkpoint.name) in self._needed:
            return "it has become the latest"
        if pins.is_pinned(checkpoint):
            return "it has been pinned"
        try:
            return "it has changed since the scan" if listing.has_changed(checkpoint) else None
        except OSError as error:
            return f"it cannot be checked again ({storage.cause(error)})"


def drop_dead_entries(plans: List[Plan], selection: Selection, errors: List[str]) -> None:
    """Call after all deletions, since a state file may list another directory's checkpoints."""
    for one in plans:
        directory = one.directory
        kept = {decision.checkpoint.key for decision in one.decisions if decision.keep}
        for before in directory.live_states:
            if before.name in directory.links or any(selection.matching(directory, [before.name])):
                continue
            try:
                _drop_from(inventory.stored_path(directory.path), before, kept)
            except storage.Changed:  # A running job writes its own list anyway.
                pass
            except OSError as error:
                errors.append(
                    f"cannot update {directory.shown(before.name)}: {storage.cause(error)}")


def _drop_from(directory: str, before: StateFile, kept: Set[Key]) -> None:
    current = state_files.read(directory, before.name)
    if current is None or current.state is None:
        return
    # In a copy, the entry of a deleted checkpoint would otherwise come to mean the original's.
    meaning = dict(current.meaning, **before.meaning)
    alive = {entry: entry for entry in current.meaning if entry == current.state.latest
             or meaning[entry].key in kept or soundness.may_load(meaning[entry])}
    if len(alive) < len(current.meaning):
        storage.replace(paths.join(directory, before.name), current.data,
                        state.serialize(state.respelled(current.state, alive)))
