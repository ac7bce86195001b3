"""Which checkpoints of an earlier run a resumed run may take over."""
from typing import Dict, Hashable, List, NamedTuple, Optional, Set

from .._checkpoints import formats, record, resuming, soundness, state
from .._checkpoints.record import Checkpoint, Key
from .._files import storage
from .._log import warn

_COUNTED = 50  # Without adoption, only so many entries are looked at, since a list may be long.


class EarlierList(NamedTuple):
    """The entries of a state file that lie in its own directory."""

    checkpoints: List[Checkpoint]  # Oldest first. The time is 0 unless the state file has one.
    period_start: Optional[float] = None  # Of keep_checkpoint_every_n_hours.


class _Resume(NamedTuple):
    """What this process has restored from one directory."""

    restored: Dict[str, Checkpoint]  # The last one of each series.
    lists: Dict[str, EarlierList]  # By state file, from before any Saver here rewrote it.
    claimed: Dict[str, Set[str]]  # The state files whose entries were handed out, by series.


_resumes: Dict[Optional[Hashable], _Resume] = {}  # By directory.


def note_restore(checkpoint: Checkpoint) -> None:
    if checkpoint.step is not None:
        resume = _resumes.setdefault(checkpoint.home, _Resume({}, {}, {}))
        resume.restored[checkpoint.series] = checkpoint
        resume.lists.clear()
        resume.claimed.pop(checkpoint.series, None)


def claim(saved: Checkpoint, state_name: str, adopting: bool) -> Optional[EarlierList]:
    """What the first save after a restore goes on from. Call before the state file is written."""
    resume = _resumes.get(saved.home)
    if resume is None or state_name in resume.claimed.get(saved.series, ()):
        return None
    earlier = resume.lists.get(state_name)
    if earlier is None:
        earlier = _read(saved, state_name, None if adopting else _COUNTED)
        resume.lists[state_name] = earlier
    restored = resume.restored.get(saved.series)
    if restored is None:
        return None
    resume.claimed.setdefault(saved.series, set()).add(state_name)
    # A run that counts from a lower step only borrowed the weights.
    if not _leads_up_to(restored, saved):
        return None
    return earlier._replace(
        checkpoints=[one for one in earlier.checkpoints
                     if _leads_up_to(one, restored) or _was_passed_over(one, restored)])


def _leads_up_to(earlier: Checkpoint, later: Checkpoint) -> bool:
    return (earlier.series == later.series and earlier.step is not None
            and later.step is not None and earlier.step <= later.step)


def _was_passed_over(later: Checkpoint, restored: Checkpoint) -> bool:
    """A rollback spares the later steps, but not the damaged ones that forced it."""
    return _leads_up_to(restored, later) and soundness.check(later).is_damaged


def _read(saved: Checkpoint, state_name: str, newest: Optional[int]) -> EarlierList:
    try:
        found = resuming.load(saved.directory, state_name, newest)
    except state.Unusable as error:
        warn("cannot tell which checkpoints the earlier run listed: %s", error)
        found = None
    if found is None:
        return EarlierList([])
    times = found.times
    prefixes = list(dict.fromkeys(found.entries))
    checkpoints = [one._replace(time=times[prefix]) if prefix in times else one
                   for prefix, one in zip(prefixes, record.at(prefixes)) if one.home == saved.home]
    has_schedule = bool(times and found.last_preserved)
    return EarlierList(checkpoints, found.last_preserved if has_schedule else None)


def stranded(earlier: EarlierList, saved: Checkpoint, known: Set[Key]) -> List[Checkpoint]:
    """Those that have a file and are on no list of this run, in the saved one's spelling."""
    found = []
    for checkpoint in earlier.checkpoints:
        if checkpoint.key in known:
            continue
        checkpoint = checkpoint._replace(directory=saved.directory)
        try:
            file = formats.any_file(checkpoint)
        except OSError as error:
            warn("cannot adopt %s: %s", checkpoint.prefix, storage.cause(error))
            continue
        if file:
            found.append(checkpoint._replace(time=checkpoint.time or file.mtime))
    return found


def say_left_behind(checkpoints: List[Checkpoint]) -> None:
    count = f"{len(checkpoints)}{' or more' if len(checkpoints) >= _COUNTED else ''}"
    warn("this resumed run drops %s earlier checkpoint(s) in %s from the list, so max_to_keep "
         "will never delete them. To adopt them in future runs, set TFSAVERFIX_ADOPT=1 or call "
         "tfsaverfix.install(adopt=True)", count, checkpoints[0].directory or ".")
