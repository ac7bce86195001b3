"""`tfsaverfix ls`: what is there, why, and what to do about it."""
import argparse
from typing import Dict, List

from .._checkpoints.inventory import Directory
from .._checkpoints.record import Checkpoint
from . import _advice, _output, _report


def main(args: argparse.Namespace) -> int:
    directories, errors = _report.take_inventory(args)
    by_status: Dict[str, List[Checkpoint]] = {status: [] for status in _report.STATUSES}
    for directory in directories:
        for one in directory.checkpoints:
            by_status[_report.status(one)].append(one)
    commands = _advice.commands(args.directory, args.recursive, directories)
    if args.json:
        _output.say_json({
            "directories": [{"path": one.path,
                             "causes": [cause.text for cause in _advice.causes(one)],
                             "checkpoints": list(map(_report.as_json, one.checkpoints))}
                            for one in directories],
            "totals": {status: {"count": len(found), "size": sum(one.size for one in found)}
                       for status, found in by_status.items()},
            "next": commands, "errors": errors})
        return _report.finish(errors)
    for directory in directories:
        if directory.checkpoints:
            _output.say(directory.path)
            _report.show(("STATUS",), [(one, (_report.status(one) + ", pinned" * one.pinned,))
                                       for one in directory.checkpoints])
            _output.say()
    _say_totals(args.directory, by_status)
    _say_problems(directories)
    _say_causes(directories, args.recursive)
    if any(" --series" in command for command in commands):
        _output.say("A series with {step} is guessed from the names, so prune needs --series. "
                    "Check that it is one model.")
    for command in commands:
        _output.say("Next: " + command)
    return _report.finish(errors)


def _say_totals(top: str, by_status: Dict[str, List[Checkpoint]]) -> None:
    totals = [f"{status} {_report.total(found)}" for status, found in by_status.items() if found]
    if totals:
        size = sum(one.size for found in by_status.values() for one in found)
        _output.say(f"Total {_output.size(size)}: " + ", ".join(totals))
    else:
        _output.say(f"No checkpoints in {top}")


def _say_problems(directories: List[Directory]) -> None:
    """One line for each problem, however many checkpoints share it. The newest come first."""
    sharing: Dict[str, List[Checkpoint]] = {}
    for directory in directories:
        for one in reversed(directory.checkpoints):
            if one.soundness.problem and one.files and _report.status(one) != _report.LEFTOVER:
                sharing.setdefault(one.soundness.problem, []).append(one)
    _report.say_some([
        f"{first.prefix}{f' and {len(others):,} more' if others else ''}: {problem}."
        for problem, (first, *others) in sharing.items()])


def _say_causes(directories: List[Directory], recursive: bool) -> None:
    remedies = []
    for directory in directories:
        for cause in _advice.causes(directory):
            _output.say(f"Likely cause{' in ' + directory.path if recursive else ''}: {cause.text}")
            remedies.append(cause.remedy)
    for remedy in dict.fromkeys(filter(None, remedies)):
        _output.say(remedy)
