"""Which checkpoints of an earlier run a resumed run may take over."""
import threading
from typing import Dict, List, NamedTuple, Optional

from . import _checkpoint, _state, _storage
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


_resumes: Dict[str, _Resume] = {}  # By directory.
_lock = threading.Lock()


def note_restore(checkpoint: Checkpoint) -> None:
    series, step = _checkpoint.series_and_step(checkpoint.stem)
    if step is not None:
        with _lock:
            resume = _resumes.setdefault(checkpoint.directory, _Resume({}, {}))
            resume.steps[series] = step
            resume.states.clear()


def claim(saved: Checkpoint, state_name: str) -> Optional[Inheritance]:
    """What the first save that goes on from a restore inherits. Call before the state write."""
    series, step = _checkpoint.series_and_step(saved.stem)
    with _lock:
        resume = _resumes.get(saved.directory)
        if resume is None:
            return None
        if state_name not in resume.states:
            resume.states[state_name] = None  # Stays so if it cannot be read.
            resume.states[state_name] = _state.load(saved.directory, state_name)
        state, restored = resume.states[state_name], resume.steps.pop(series, None)
        if not resume.steps:
            del _resumes[saved.directory]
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
            mtime = _mtime(checkpoint)
            if mtime is not None:
                earlier.append(Earlier(
                    checkpoint, recorded.get(prefix, mtime), _checkpoint.is_whole(checkpoint)))
    return Inheritance(earlier, state.last_preserved_timestamp or None if times else None)


def _mtime(checkpoint: Checkpoint) -> Optional[float]:
    """None if no file is left. One that a kill left half deleted still counts."""
    for name in reversed(_checkpoint.files(checkpoint, _checkpoint.version_on_disk(checkpoint))):
        found = _storage.info(checkpoint.path(name))
        if found:
            return found.mtime
    return None
