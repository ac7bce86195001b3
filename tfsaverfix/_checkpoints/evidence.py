"""What a writer has left on disk that shows why a checkpoint is on no list.

It may be a leak, a milestone of keep_checkpoint_every_n_hours, or one that nobody meant to delete.
"""
import functools
from typing import Any, List, Optional, Sequence, Tuple

from .._files import paths
from . import formats
from .formats import graphs
from .record import UNLISTED, Checkpoint
from .state import State
from .state_files import StateFile

NO_MILESTONES = 10000  # A Saver's keep_checkpoint_every_n_hours, unless it was given one.
# Seconds. A manager dates its start one second back, and a milestone just after its index.
_MARGIN = 0.5
_MILESTONE = "may be a milestone"


class _Listing:
    """What one state file lists of a series, and is there to be loaded."""

    def __init__(self, state_file: StateFile, written: State, members: Sequence[Checkpoint]):
        times = written.times
        time_of = {state_file.meaning[entry].key: times.get(entry) for entry in written.listed}
        self.members = [member for member in members
                        if member.rank and member.key in time_of and member.soundness.may_load]
        self.times = [time_of[member.key] or 0 for member in self.members]
        self.last_preserved = written.last_preserved
        self.is_complete = len(self.members) == len(time_of)
        # An adopting Saver writes times too, but with another meaning.
        self.is_a_managers = bool(written.last_preserved) and self._is_object_based()
        self.has_no_limit = len(written.listed) == 1 and not times and self._is_object_based()
        self._lowest_in_a_row = _lowest_in_a_row(members, self.members)

    def _is_object_based(self) -> bool:
        return bool(self.members) and formats.is_object_based(self.members[-1])

    def newer_than(self, checkpoint: Checkpoint) -> List[Checkpoint]:
        return [member for member in self.members if member.position > checkpoint.position]

    def shows_no_milestone(self, checkpoint: Checkpoint) -> bool:
        """Whether it was written after the manager's last milestone, and is no later copy.

        Once a job has resumed in a copy, the times no longer show that. But a manager that leaks
        leaks every save, so without a pattern in the path as the cause, there must be no gap.
        """
        if checkpoint.position < self._lowest_in_a_row and not paths.glob_characters(
                paths.real(checkpoint.directory) + checkpoint.stem):
            return False
        clock_is_ahead = max(member.time - time for member, time in zip(self.members, self.times))
        last_milestone = self.last_preserved + max(clock_is_ahead, 0) + _MARGIN
        return last_milestone < checkpoint.time < max(self.times)


class Evidence:
    """Judges the unlisted checkpoints of one series. It reads nothing until it is asked."""

    def __init__(self, members: Sequence[Checkpoint], states: Sequence[StateFile]):
        self._members = members
        self._states = states
        self._saver_of = functools.lru_cache(4)(_saver_of)
        self._listings: Optional[List[_Listing]] = None
        # A job may write its meta graph only once.
        self._with_a_graph = next((one for one in reversed(members) if one.has_meta_graph), None)

    def why_a_milestone(self, checkpoint: Checkpoint) -> Optional[str]:
        """Says why it may be a milestone, or returns None."""
        if not _is_in_question(checkpoint):
            return None
        saver = self._saver_of(checkpoint) or self._saver_of(self._with_a_graph)
        if saver is not None:
            has_any = saver.max_to_keep and saver.keep_checkpoint_every_n_hours < NO_MILESTONES
            return _MILESTONE if has_any else None
        managers = [listing for listing in self._lists() if listing.is_a_managers]
        if managers:
            is_none = all(listing.shows_no_milestone(checkpoint) for listing in managers)
            return None if is_none else _MILESTONE
        if any(listing.has_no_limit for listing in self._lists()):
            return None
        return _MILESTONE + "; no meta graph or state file tells"

    def why_no_leak(self, checkpoint: Checkpoint) -> Optional[str]:
        """Says why it is not shown to be a leak, or returns None."""
        if not _is_in_question(checkpoint):
            return None
        saver = self._saver_of(checkpoint)
        if saver is not None and not saver.max_to_keep:
            return "its writer had no limit"
        listings = [listing for listing in self._lists() if listing.newer_than(checkpoint)]
        if not listings:
            return "no state file here lists a newer one"
        if saver is None:
            if not any(listing.is_a_managers for listing in listings):
                return "nothing shows that its writer had a limit"
            if not any(listing.is_complete for listing in listings):
                return "not all that its state file lists is here"
            return self.why_a_milestone(checkpoint)
        newer = max((listing.newer_than(checkpoint) for listing in listings), key=len)
        if len(newer) < saver.max_to_keep:
            return f"fewer newer ones are listed than its max_to_keep={saver.max_to_keep}"
        # A second Saver of the graph may keep the best under the same names.
        theirs = next(filter(None, map(self._saver_of, reversed(newer))), saver)
        if theirs.filename_tensor_name != saver.filename_tensor_name:
            return "another Saver wrote the listed ones"
        return self.why_a_milestone(checkpoint)

    def is_a_leak(self, checkpoint: Checkpoint) -> bool:
        return _is_in_question(checkpoint) and self.why_no_leak(checkpoint) is None

    def _lists(self) -> List[_Listing]:
        if self._listings is None:
            self._listings = [_Listing(found, found.state, self._members)
                              for found in self._states if found.state]
        return self._listings


def _lowest_in_a_row(members: Sequence[Checkpoint], listed: List[Checkpoint]) -> Tuple[int, int]:
    """The position down to which the steps go on about as evenly as on the list."""
    steps = [member.step or 0 for member in listed]
    stride = max((later - earlier for earlier, later in zip(steps, steps[1:])), default=1)
    lowest = min(steps, default=0)
    for step in sorted((member.step or 0 for member in members), reverse=True):
        if 0 < lowest - step < 2 * stride:
            lowest = step
    return lowest, 0


def _is_in_question(checkpoint: Checkpoint) -> bool:
    return (checkpoint.role == UNLISTED and checkpoint.is_tensorflows
            and checkpoint.soundness.may_load)


def _saver_of(checkpoint: Optional[Checkpoint]) -> Any:
    """The SaverDef in its meta graph, or None."""
    if checkpoint is None or not checkpoint.has_meta_graph:
        return None
    return graphs.saver_def(checkpoint.path(checkpoint.files[0]))
