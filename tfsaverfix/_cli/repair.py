"""`tfsaverfix repair`: shows the change to the state file, and makes it with --yes."""
import argparse
from typing import Any, Dict, List, Optional, Sequence, Set

from .._checkpoints import rebuild, series, soundness, state
from .._checkpoints.inventory import Directory
from .._checkpoints.record import DATA, KERAS
from .._checkpoints.state import State
from .._files import storage
from . import _output, _report

_LINES_SHOWN = 12


def main(args: argparse.Namespace) -> int:
    directories, errors = _report.take_inventory(args)
    reports = []
    for directory in _chosen(args, directories):
        try:
            reports.append(_repair(args, directory))
        except (OSError, rebuild.Impossible) as error:
            errors.append(f"cannot repair {directory.path}: {storage.cause(error)}")
    if args.json:
        _output.say_json({"directories": reports, "dry_run": not args.yes, "errors": errors})
    elif not args.yes and any(report["changed"] for report in reports):
        _output.say("Nothing was written. Add --yes to make this change.")
    return _report.finish(errors)


def _chosen(args: argparse.Namespace, directories: List[Directory]) -> List[Directory]:
    if args.series is None:
        return [one for one in directories
                if not one.in_saved_model and (one.state_file or _series(one))] or directories[:1]
    chosen = [one for one in directories if args.series in _series(one, [args.series])]
    if not chosen:
        known = series.listed(name for one in directories for name in _series(one))
        raise _output.Refusal(f"{args.directory} has no whole checkpoint of the series "
                              f"{args.series}; it has: {known}")
    return chosen


def _series(directory: Directory, wanted: Sequence[str] = ()) -> Set[str]:
    """Those that a state file can name."""
    usable = [one for one in directory.checkpoints
              if one.soundness.may_load and one.format != KERAS]
    return {one.series for one in (series.assigned(usable, wanted) if wanted else usable)}


def _repair(args: argparse.Namespace, directory: Directory) -> Dict[str, Any]:
    found = directory.state_file
    if args.verify:
        with _output.progress(None, "B", unit_scale=True) as bar:
            new, notes = rebuild.plan(
                directory, args.series, lambda one: soundness.check(one, DATA, bar.update))
    else:
        new, notes = rebuild.plan(directory, args.series)
    old = found.state if found else None
    changed = rebuild.changes_anything(directory, new)
    shown = directory.shown(state.DEFAULT_NAME)
    if changed and state.DEFAULT_NAME in directory.links:
        notes.append(f"{shown} is a symbolic link. A file takes its place; its target stays.")
    if not args.json:
        _show(shown, changed, notes, _lines(old), _lines(new))
    backup = None
    if changed and args.yes:
        backup = rebuild.write(directory, new)
        if not args.json:
            _output.say(f"Wrote {shown}.")
            if backup:
                _output.say(f"The old file is {backup}. Until you delete that, prune spares the "
                            "checkpoint that it names as latest.")
    return {"path": directory.path, "changed": changed, "notes": notes, "backup": backup,
            "before": _as_json(old), "after": _as_json(new)}


def _as_json(state: Optional[State]) -> Optional[Dict[str, Any]]:
    return None if state is None else {
        "latest": state.latest, "listed": list(state.listed)}


def _lines(state: Optional[State]) -> List[str]:
    return [] if state is None else ["latest: " + state.latest] + [
        "listed: " + entry for entry in state.listed]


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
