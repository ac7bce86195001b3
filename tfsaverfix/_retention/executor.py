"""Carries out a plan. No other module deletes a checkpoint's files."""
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence

from .._checkpoints import soundness
from .._checkpoints.record import TEMPORARY, Checkpoint
from .._files import paths, storage
from .._files.info import LINK
from .._log import inform, is_informing
from .policy import Decision

ELSEWHERE = "its path now leads to another directory"
LAST_ONE = "no other checkpoint would load"

Recheck = Callable[[Checkpoint], Optional[str]]  # Gives a reason to spare it after all.


class Outcome(NamedTuple):
    """Why a checkpoint that should have gone is still there, in part or whole."""

    checkpoint: Checkpoint
    spared: Optional[str]
    failures: Dict[str, OSError]  # By file name.


def execute(plan: Sequence[Decision], recheck: Recheck = lambda _: None) -> List[Outcome]:
    """Deletes what the plan does not keep. Each such record must name its files.

    If the plan keeps nothing, the caller has asked for that. Otherwise one that it keeps must
    be able to load, before any other that loads may go.
    """
    survivors = [one.checkpoint for one in plan if one.keep]
    is_covered = not survivors or any(one.soundness.may_load for one in survivors)
    doomed = [one for one in plan if not one.keep]
    homes = {directory: paths.identity(directory)
             for directory in {one.checkpoint.directory for one in doomed}}
    is_logged = is_informing()
    outcomes = []
    for checkpoint, _, reason in doomed:
        spared: Optional[str]
        if homes[checkpoint.directory] != checkpoint.home:
            spared = ELSEWHERE
        elif not is_covered and checkpoint.format != TEMPORARY and soundness.may_load(checkpoint):
            spared = LAST_ONE
        else:
            spared = recheck(checkpoint)
        failures = {} if spared else _delete(checkpoint.directory, checkpoint.files)
        if spared or failures:
            outcomes.append(Outcome(checkpoint, spared, failures))
        elif is_logged:
            inform("deleted %s: %s", checkpoint.prefix, reason)
    return outcomes


def _delete(directory: str, names: Sequence[str]) -> Dict[str, OSError]:
    """Deletes files by their literal names. The guard: nothing outside the directory goes."""
    if "/" in "".join(names):
        try:
            for folder in {name.rpartition("/")[0] for name in names} - {""}:
                _refuse_a_way_out(directory, folder)
        except OSError as error:
            return dict.fromkeys(names, error)
    return storage.remove(directory, names)


def _refuse_a_way_out(directory: str, folder: str) -> None:
    for part in folder.split("/"):
        directory = paths.join(directory, part)
        found = storage.info(directory, follow_links=False)
        if part in ("", "..") or (found and found.kind == LINK):
            raise OSError("its path leads through a link, or out of the directory")


def describe(outcome: Outcome) -> str:
    """The files that could not be deleted, each with the cause."""
    return ", ".join(f"{outcome.checkpoint.path(name)} ({storage.cause(error)})"
                     for name, error in outcome.failures.items())
