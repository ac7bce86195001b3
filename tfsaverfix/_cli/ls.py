"""`tfsaverfix ls`: what is there, why, and what to do about it."""
import argparse
from typing import Dict, List

from .. import _paths
from .._rescue import state_files
from .._rescue.inventory import Directory
from .._rescue.retention import INCOMPLETE, LATEST, LEFTOVER, LISTED, STATUSES, UNLISTED, Item
from . import _output, _report


def main(args: argparse.Namespace) -> int:
    directories, errors = _report.take_inventory(args)
    by_status: Dict[str, List[Item]] = {status: [] for status in STATUSES}
    for directory in directories:
        for item in directory.items:
            by_status[item.status].append(item)
    commands = _next_commands(args, directories)
    if args.json:
        _output.say_json({
            "directories": [{"path": one.spelled, "causes": _causes(one),
                             "checkpoints": [_report.as_json(item) for item in one.items]}
                            for one in directories],
            "totals": {status: {"count": len(items), "size": sum(item.size for item in items)}
                       for status, items in by_status.items()},
            "next": commands, "errors": errors})
        return _report.finish(errors)
    for directory in directories:
        if directory.items:
            _output.say(directory.spelled)
            _report.show(directory.items, ("STATUS",), lambda item: (item.status,))
            _output.say()
    _say_totals(args, by_status)
    for directory in directories:
        where = " in " + directory.spelled if args.recursive else ""
        for cause in _causes(directory):
            _output.say(f"Likely cause{where}: {cause}")
    if any(_is_surplus(item) for directory in directories for item in directory.items):
        _output.say("To stop further growth, add `import tfsaverfix` to the training program.")
        _output.say("If it restarts, also set TFSAVERFIX_ADOPT=1.")
    for command in commands:
        _output.say("Next: " + command)
    return _report.finish(errors)


def _say_totals(args: argparse.Namespace, by_status: Dict[str, List[Item]]) -> None:
    totals = [f"{status} {_report.total(items)}" for status, items in by_status.items() if items]
    if totals:
        size = sum(item.size for items in by_status.values() for item in items)
        _output.say(f"Total {_output.size(size)}: " + ", ".join(totals))
    else:
        _output.say(f"No checkpoints in {args.directory}")


def _causes(directory: Directory) -> List[str]:
    causes, characters = [], ""
    for state_file in (one for one in directory.states if not one.is_backup):
        if state_file.problem and state_file is directory.state():  # Another may be a mere log.
            causes.append(f"the state file cannot be used: {state_file.problem}.")
        for entry, checkpoint in state_file.meaning.items():
            if _has_double_slash(entry):
                causes.append("the path holds //, so TensorFlow's clean-up matched nothing.")
            if _was_moved(entry, checkpoint.directory, directory.resolved):
                causes.append("the directory was moved or copied: its state file points elsewhere.")
            characters = characters or _paths.glob_characters(checkpoint.path(checkpoint.stem))
    if characters:
        causes.append(f"the path holds {' and '.join(characters)}, which TensorFlow takes for a "
                      "glob pattern. Without `import tfsaverfix`, it may also fail to resume.")
    statuses = {item.status for item in directory.items if _is_surplus(item)}
    if not causes and INCOMPLETE in statuses:
        causes.append("not certain. With // in the path, TensorFlow 2.x deletes each index and "
                      "leaves its data shards.")
    elif not causes and directory.states and UNLISTED in statuses:
        causes.append("not certain. Restarts, keep_checkpoint_every_n_hours and a // in a "
                      "relative path all leave unlisted checkpoints.")
    return list(dict.fromkeys(causes))


def _has_double_slash(entry: str) -> bool:
    return "//" in entry.split("://", 1)[-1]


def _was_moved(entry: str, meant: str, home: str) -> bool:
    folder = _paths.split(entry.replace("\\", "/") if entry[1:3] == ":\\" else entry)[0]
    if meant != home or not (_paths.is_absolute(folder) or entry[1:2] == ":"):
        return False
    return folder != home and _paths.resolve(folder) != home


def _next_commands(args: argparse.Namespace, directories: List[Directory]) -> List[str]:
    options = ["--recursive"] if args.recursive else []
    commands = []
    if any(_is_surplus(item) for directory in directories for item in directory.items):
        listed = max(sum(item.status in (LATEST, LISTED) for item in directory.items)
                     for directory in directories)
        commands.append(_output.command(
            "prune", args.directory, *options, "--keep", str(listed if listed > 1 else 5)))
    if any(map(_needs_repair, directories)):
        commands.append(_output.command("repair", args.directory, *options))
    if not args.recursive and directories[0].folders and not directories[0].items:
        commands.append(_output.command("ls", args.directory, "--recursive"))
    return commands


def _is_surplus(item: Item) -> bool:
    return item.status == LEFTOVER or (
        item.status in (UNLISTED, INCOMPLETE) and item.step is not None)


def _needs_repair(directory: Directory) -> bool:
    found = directory.state()
    another = any(one.state and not one.is_backup for one in directory.states)
    if directory.in_saved_model or (found.closed if found else another):
        return False
    if found is None or found.state is None:
        return any(item.whole for item in directory.items)
    usable = {item.name for item in directory.items if item.whole}
    return bool(usable) and any(
        _has_double_slash(entry) or _was_moved(entry, meant.directory, directory.resolved)
        or not (meant.name in usable or state_files.is_whole(meant))
        for entry, meant in found.meaning.items())
