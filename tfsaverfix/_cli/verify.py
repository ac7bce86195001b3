"""`tfsaverfix verify`: reads every checksum."""
import argparse
from typing import Any, Dict, List

from .._checkpoints import listing, soundness
from .._checkpoints.formats import bundle, crc, hdf5
from .._checkpoints.inventory import Directory
from .._checkpoints.record import DATA, LATEST, TEMPORARY, Checkpoint, Progress, unchecked
from . import _output, _report

_VERDICTS = ("whole", "damaged", "missing", "unchecked")


def main(args: argparse.Namespace) -> int:
    directories, errors = _report.take_inventory(args, tolerant=True)
    found = [[one for one in directory.checkpoints if one.format != TEMPORARY]
             for directory in directories]
    if crc.IS_SLOW:
        _output.complain("google-crc32c lacks its C extension here, so checksums are read slowly")
    size = sum(one.size for checkpoints in found for one in checkpoints)
    with _output.progress(size, "B", unit_scale=True) as bar:
        found = [[_verified(one, bar.update) for one in checkpoints] for checkpoints in found]
    every = [one for checkpoints in found for one in checkpoints]
    totals = {verdict: [one for one in every if one.soundness.verdict == verdict]
              for verdict in _VERDICTS}
    if args.json:
        _output.say_json({
            "directories": [{"path": directory.path, "checkpoints": list(map(_as_json, some))}
                            for directory, some in zip(directories, found)],
            "totals": {verdict: {"count": len(some), "size": sum(one.size for one in some)}
                       for verdict, some in totals.items()},
            "errors": errors})
    else:
        _show(args.directory, every, totals)
        for directory, checkpoints in zip(directories, found):
            _advise(directory, checkpoints)
        if not every and not args.recursive and directories[0].folders:
            _output.say("Next: " + _output.command("verify", args.directory, "--recursive"))
    failed = any(one.soundness.is_damaged or one.soundness.error or _is_dead_latest(one)
                 for one in every)
    return max(_report.finish(errors), _output.FAILURE if failed else _output.SUCCESS)


def _verified(checkpoint: Checkpoint, progress: Progress) -> Checkpoint:
    if not checkpoint.files:
        return checkpoint
    verdict = checkpoint.soundness
    if verdict is not bundle.NO_INDEX and not verdict.is_suspect:
        verdict = soundness.check(checkpoint, DATA, progress)
    if not verdict.is_whole and listing.has_changed(checkpoint):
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
        _output.say(f"{directory.shown(found.name)} cannot be used: {found.problem}.")
    latest = {one.key for one in found.latest}
    needs_repair = found.problem or any(
        _is_dead_latest(one) for one in checkpoints if one.key in latest)
    if needs_repair and any(one.soundness.is_whole for one in checkpoints):
        _output.say("Next: " + _output.command("repair", directory.path, "--verify"))


def _as_json(checkpoint: Checkpoint) -> Dict[str, Any]:
    return dict(_report.as_json(checkpoint), verdict=checkpoint.soundness.verdict)


def _show(top: str, every: List[Checkpoint], totals: Dict[str, List[Checkpoint]]) -> None:
    for one in every:
        if not one.soundness.is_whole:
            _output.say(f"{one.prefix}: {one.soundness.verdict}: {one.soundness.problem}.")
    counts = [f"{verdict} {_report.total(some)}" for verdict, some in totals.items() if some]
    _output.say("Checkpoints: " + ", ".join(counts) if counts else f"No checkpoints in {top}")
    partly = sum(one.soundness is hdf5.STRUCTURE_ONLY for one in every)
    if partly:
        _output.say(f"For {partly:,} of them: {hdf5.STRUCTURE_ONLY.problem}.")
