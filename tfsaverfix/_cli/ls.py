"""`tfsaverfix ls`: what is there, why, and what to do about it."""
import argparse
from typing import Dict, List, Optional

from .._checkpoints import latest
from .._checkpoints.inventory import Directory
from .._checkpoints.record import LATEST, Checkpoint
from . import _opening, output
from .output import advice, report


def main(args: argparse.Namespace) -> int:
    directories, errors = _opening.take_inventory(args)
    by_status: Dict[str, List[Checkpoint]] = {status: [] for status in report.STATUSES}
    for directory in directories:
        for checkpoint in directory.checkpoints:
            by_status[report.status(checkpoint)].append(checkpoint)
    commands = advice.commands(args.directory, args.recursive, directories)
    if args.json:
        output.say_json({
            "directories": [{"path": directory.path,
                             "latest": _latest_name(directory),
                             "causes": [cause.text for cause in advice.causes(directory)],
                             "checkpoints": list(map(report.as_json, directory.checkpoints))}
                            for directory in directories],
            "totals": {
                status: {"count": len(found), "size": sum(checkpoint.size for checkpoint in found)}
                       for status, found in by_status.items()},
            "next": commands, "errors": errors})
        return report.finish(errors)
    for directory in directories:
        if directory.checkpoints:
            output.say(directory.path)
            report.show(("STATUS",),
                        [(checkpoint, (report.status(checkpoint) + ", pinned" * checkpoint.pinned,))
                                       for checkpoint in directory.checkpoints])
            output.say()
    _say_totals(args.directory, by_status)
    _say_the_latest(directories)
    _say_problems(directories)
    _say_causes(directories, args.recursive)
    if any(" --series" in command for command in commands):
        output.say("A series with {step} is guessed from the names, so prune needs --series. "
                    "Check that it is one model.")
    for command in commands:
        output.say("Next: " + command)
    return report.finish(errors)


def _say_totals(top: str, by_status: Dict[str, List[Checkpoint]]) -> None:
    totals = [f"{status} {report.total(found)}" for status, found in by_status.items() if found]
    if totals:
        size = sum(checkpoint.size for found in by_status.values() for checkpoint in found)
        output.say(f"Total {output.size(size)}: " + ", ".join(totals))
    else:
        output.say(f"No checkpoints in {top}")


def _latest_name(directory: Directory) -> Optional[str]:
    newest = latest.of_directory(directory)
    if newest is None:
        return None
    return newest.name if newest.directory_id == directory.directory_id else newest.prefix


def _say_the_latest(directories: List[Directory]) -> None:
    """Where no row shows it, since no state file names it."""
    report.say_some([f"Latest: {newest.prefix}" for newest in map(latest.of_directory, directories)
                      if newest and newest.role != LATEST])


def _say_problems(directories: List[Directory]) -> None:
    """One line for each problem, however many checkpoints share it. The newest come first."""
    sharing: Dict[str, List[Checkpoint]] = {}
    for directory in directories:
        for checkpoint in reversed(directory.checkpoints):
            if checkpoint.soundness.problem and checkpoint.files and report.status(
                checkpoint) != report.LEFTOVER:
                sharing.setdefault(checkpoint.soundness.problem, []).append(checkpoint)
    report.say_some([
        f"{first.prefix}{f' and {len(others):,} more' if others else ''}: {problem}."
        for problem, (first, *others) in sharing.items()])


def _say_causes(directories: List[Directory], recursive: bool) -> None:
    remedies = []
    for directory in directories:
        for cause in advice.causes(directory):
            output.say(f"Likely cause{' in ' + directory.path if recursive else ''}: {cause.text}")
            remedies.append(cause.remedy)
    for remedy in dict.fromkeys(filter(None, remedies)):
        output.say(remedy)
