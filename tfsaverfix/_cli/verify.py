"""`tfsaverfix verify`: reads every checksum."""
import argparse
from typing import Any, Dict, List

from .._checkpoints import formats, scan
from .._checkpoints.formats import crc, hdf5
from .._checkpoints.inventory import Directory
from .._checkpoints.record import LATEST, Checkpoint, Progress, unchecked
from .._files import paths
from . import _opening, output
from .output import report

_VERDICTS = ("whole", "damaged", "missing", "unchecked")


def main(args: argparse.Namespace) -> int:
    directories, errors = _opening.take_inventory(args, tolerant=True)
    found = [
        [checkpoint for checkpoint in directory.checkpoints if not checkpoint.soundness.is_leftover]
             for directory in directories]
    if crc.IS_SLOW:
        output.complain("google-crc32c lacks its C extension here, so checksums are read slowly")
    size = sum(checkpoint.size for checkpoints in found for checkpoint in checkpoints)
    with output.progress(size, "B", unit_scale=True) as bar:
        found = [[_verified(checkpoint, bar.update) for checkpoint in checkpoints]
                 for checkpoints in found]
    every = [checkpoint for checkpoints in found for checkpoint in checkpoints]
    totals = {
        verdict: [checkpoint for checkpoint in every if checkpoint.soundness.verdict == verdict]
              for verdict in _VERDICTS}
    if args.json:
        output.say_json({
            "directories": [{"path": directory.path, "checkpoints": list(map(_as_json, some))}
                            for directory, some in zip(directories, found)],
            "totals": {
                verdict: {"count": len(some), "size": sum(checkpoint.size for checkpoint in some)}
                       for verdict, some in totals.items()},
            "errors": errors})
    else:
        _show(args.directory, every, totals)
        for directory, checkpoints in zip(directories, found):
            _advise(directory, checkpoints)
        if not every and not args.recursive and directories[0].folders:
            output.say("Next: " + paths.command("verify", args.directory, "--recursive"))
    failed = any(checkpoint.soundness.is_damaged or checkpoint.soundness.error
                 or _is_dead_latest(checkpoint)
                 for checkpoint in every)
    return max(report.finish(errors), output.FAILURE if failed else output.SUCCESS)


def _verified(checkpoint: Checkpoint, progress: Progress) -> Checkpoint:
    if not checkpoint.files:
        return checkpoint
    verdict = checkpoint.soundness
    if not verdict.is_suspect:
        verdict = formats.check(checkpoint, progress)
    if not verdict.is_whole and scan.has_changed(checkpoint):
        verdict = unchecked("a job is writing or deleting it")
    return checkpoint._replace(soundness=verdict)


def _is_dead_latest(checkpoint: Checkpoint) -> bool:
    return checkpoint.role == LATEST and not checkpoint.soundness.may_load and (
        checkpoint.soundness.is_damaged or not checkpoint.files)


def _advise(directory: Directory, checkpoints: List[Checkpoint]) -> None:
    found = directory.state_file
    if found is None:
        return
    if found.problem:
        output.say(f"{directory.shown(found.name)} cannot be used: {found.problem}.")
    latest = {checkpoint.key for checkpoint in found.latest}
    needs_repair = found.problem or any(
        _is_dead_latest(checkpoint) for checkpoint in checkpoints if checkpoint.key in latest)
    if needs_repair and any(checkpoint.soundness.is_whole for checkpoint in checkpoints):
        output.say("Next: " + paths.command("repair", directory.path, "--verify"))


def _as_json(checkpoint: Checkpoint) -> Dict[str, Any]:
    return dict(report.as_json(checkpoint), verdict=checkpoint.soundness.verdict)


def _show(top: str, every: List[Checkpoint], totals: Dict[str, List[Checkpoint]]) -> None:
    for checkpoint in every:
        found = checkpoint.soundness
        if not found.is_whole:
            output.say(f"{checkpoint.prefix}: {found.verdict}: {found.problem}.")
    counts = [f"{verdict} {report.total(some)}" for verdict, some in totals.items() if some]
    output.say("Checkpoints: " + ", ".join(counts) if counts else f"No checkpoints in {top}")
    partly = sum(checkpoint.soundness is hdf5.STRUCTURE_ONLY for checkpoint in every)
    if partly:
        output.say(f"For {partly:,} of them: {hdf5.STRUCTURE_ONLY.problem}.")
