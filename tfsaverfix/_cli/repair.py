"""`tfsaverfix repair`: shows the change to the state file, and makes it with --yes."""
import argparse
import itertools
from typing import Any, Dict, List, Optional

from .. import _checkpoint, _paths, _state, _storage
from .._rescue import rebuild
from .._rescue.inventory import Directory
from . import _output, _report

_LINES_SHOWN = 12


def main(args: argparse.Namespace) -> int:
    directories, errors = _report.take_inventory(args)
    reports = []
    for directory in _chosen(args, directories):
        try:
            reports.append(_repair(args, directory))
        except _storage.FAILURES as error:
            errors.append(f"cannot repair {directory.spelled}: {_storage.cause(error)}")
    if args.json:
        _output.say_json({"directories": reports, "dry_run": not args.yes, "errors": errors})
    elif not args.yes and any(report["changed"] for report in reports):
        _output.say("Nothing was written. Add --yes to make this change.")
    return _report.finish(errors)


def _chosen(args: argparse.Namespace, directories: List[Directory]) -> List[Directory]:
    if args.series is not None:
        known = {item.series for one in directories for item in one.items if item.whole}
        if args.series not in known:
            raise _output.Refusal(
                f"{args.directory} has no whole checkpoint of the series {args.series}; "
                f"it has: {', '.join(sorted(known)[:10]) or 'none'}")
        return [one for one in directories
                if any(item.whole and item.series == args.series for item in one.items)]
    return [one for one in directories if not one.in_saved_model and (
        one.state() or any(item.whole for item in one.items))] or directories[:1]


def _repair(args: argparse.Namespace, directory: Directory) -> Dict[str, Any]:
    if directory.in_saved_model:
        raise OSError("it holds a SavedModel's variables, which need no state file")
    if _state.DEFAULT_NAME in directory.folders:
        raise OSError(f"{_state.DEFAULT_NAME} is a directory, where the state file would be")
    found = directory.state()
    state, notes = rebuild.plan(directory, args.series)
    data = _state.serialize(state)
    path = _paths.join(directory.resolved, _state.DEFAULT_NAME)
    old = found.state if found else None
    # Stock TensorFlow reads no byte-order mark.
    changed = old != state or _storage.read(path, 1) == b"\xef"
    before, after = _lines(old), _lines(state)
    shown = directory.shown(_state.DEFAULT_NAME)
    if changed and _state.DEFAULT_NAME in directory.links:
        notes.append(f"{shown} is a symbolic link. A file takes its place; its target stays.")
    if not args.json:
        _show(shown, changed, notes, before, after)
    backup = None
    if changed and args.yes:
        backup = _back_up(directory.resolved) if found else None
        _storage.write(path, data)
        if not args.json:
            _output.say(f"Wrote {shown}.")
            if backup:
                _output.say(f"The old file is {backup}. Until you delete that, prune spares the "
                            "checkpoint that it names as latest.")
    return {"path": directory.spelled, "changed": changed, "notes": notes, "backup": backup,
            "before": _as_json(old), "after": _as_json(state)}


def _as_json(state: Optional[_state.State]) -> Optional[Dict[str, Any]]:
    return None if state is None else {
        "latest": state.model_checkpoint_path, "listed": list(state.all_model_checkpoint_paths)}


def _lines(state: Optional[_state.State]) -> List[str]:
    return [] if state is None else ["latest: " + state.model_checkpoint_path] + [
        "listed: " + entry for entry in state.all_model_checkpoint_paths]


def _show(path: str, changed: bool, notes: List[str], before: List[str], after: List[str]) -> None:
    _output.say(path if changed else f"{path} needs no repair.")
    if changed and before == after:
        _output.say("  Its entries stay as they are; it is written anew in TensorFlow's own form.")
    for sign, lines, others in (("-", before, set(after)), ("+", after, set(before))):
        lines = [line for line in lines if line not in others]
        if len(lines) > _LINES_SHOWN:
            lines[4:-4] = [f"... {len(lines) - 8:,} more"]
        for line in lines:
            _output.say(f"  {sign} {line}")
    for note in notes:
        _output.say(note)


def _back_up(directory: str) -> str:
    """Copies the state file to a name that is free, and returns that."""
    names = (f"{_state.DEFAULT_NAME}.bak{number or ''}" for number in itertools.count())
    name = next(name for name in names if _storage.info(_paths.join(directory, name)) is None)
    try:
        _storage.copy(_paths.join(directory, _state.DEFAULT_NAME), _paths.join(directory, name))
    except _storage.FAILURES:
        _checkpoint.delete(directory, [name])
        raise
    return name
