"""Which checkpoints of an earlier run a resumed run may take over."""
import threading
from typing import Dict, List, NamedTuple, Optional, Set, Tuple

from . import _checkpoint, _state
from ._checkpoint import Checkpoint


class Earlier(NamedTuple):
    """A listed checkpoint of the resumed series, no newer than the restored one."""

    checkpoint: Checkpoint
    time: float
    whole: bool


class Inheritance(NamedTuple):
    checkpoints: List[Earlier]  # Oldest first.
    period_start: Optional[float]  # Of keep_checkpoint_every_n_hours, where the state has it.


class _Resume(NamedTuple):
    steps: Dict[str, int]  # The step last restored, by series.
    states: Dict[str, Optional[_state.State]]  # By name, from before any Saver here rewrote them.
    claimed: Set[Tuple[str, str]]  # Series and state file.


_resumes: Dict[str, _Resume] = {}  # By directory.
_lock = threading.Lock()


def note_restore(checkpoint: Checkpoint) -> None:
    series, step = _checkpoint.series_and_step(checkpoint.stem)
    if step is not None:
        with _lock:
            resume = _resumes.setdefault(checkpoint.directory, _Resume({}, {}, set()))
            resume.steps[series] = step
            resume.states.clear()
            resume.claimed.difference_update([one for one in resume.claimed if one[0] == series])


def claim(saved: Checkpoint, state_name: str) -> Optional[Inheritance]:
    """What the first save that goes on from a restore inherits. Call before the state write."""
    series, step = _checkpoint.series_and_step(saved.stem)
    with _lock:
        resume = _resumes.get(saved.directory)
        if resume is None or (series, state_name) in resume.claimed:
            return None
        restored = resume.steps.get(series)
        if restored is not None:
            resume.claimed.add((series, state_name))
        if state_name not in resume.states:
            resume.states[state_name] = None  # Stays so if it cannot be read.
            resume.states[state_name] = _state.load(saved.directory, state_name)
        state = resume.states[state_name]
    # A run that counts from a lower step only borrowed the weights.
    if state is None or restored is None or step is None or step < restored:
        return None
    times = _state.timestamps(state)
    recorded = dict(zip(state.all_model_checkpoint_paths, times))
    earlier = []
    for prefix in dict.fromkeys(_state.entries(state)):
        checkpoint = _checkpoint.locate(prefix)
        its_series, its_step = _checkpoint.series_and_step(checkpoint.stem)
        if (checkpoint.directory == saved.directory and its_series == series
                and its_step is not None and its_step <= restored):
            found = _checkpoint.any_file(checkpoint)
            if found:
                time = recorded.get(prefix, found.mtime)
                earlier.append(Earlier(checkpoint, time, _checkpoint.is_whole(checkpoint)))
    return Inheritance(earlier, state.last_preserved_timestamp or None if times else None)
