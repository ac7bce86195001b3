"""`tfsaverfix prune`: one plan, shown as a table or as JSON, and carried out with --yes."""
import argparse
import sys
from typing import Any, Dict, List

from .._checkpoints import listing, series, templates
from .._checkpoints.inventory import Directory
from .._checkpoints.record import Checkpoint
from .._files import storage
from .._retention import pruning
from .._retention.executor import Outcome
from .._retention.policy import Decision
from .._retention.pruning import Plan
from .._retention.selection import Selection
from . import _output, _report, _warnings


def main(args: argparse.Namespace) -> int:
    # Only its content shows a Keras file to be a checkpoint, so each is opened before it may go.
    opens_all = any(map(templates.is_template, args.series))
    directories, errors = _report.take_inventory(
        args, sys.maxsize if opens_all else args.keep + listing.NEWEST_CHECKED)
    selection = Selection(args.directory, args.series, args.exclude)
    rules = pruning.rules(args.keep, args.keep_every_n_steps, args.keep_every_n_hours)
    plans = pruning.plan(directories, rules, selection)
    _refuse_an_unknown_series(args, directories, plans)
    if args.verify:
        with _output.progress(None, "B", unit_scale=True) as bar:
            plans = pruning.verified(plans, bar.update)
    doomed = [one.checkpoint for plan in plans for one in plan.decisions if not one.keep]
    urgent = list(_warnings.about_file_times(plans, args.keep_every_n_hours))
    urgent += _warnings.about_patterns(directories, selection)
    warnings = list(_warnings.about(plans, doomed)) + urgent
    if not args.json:
        _show(plans, doomed, warnings)
    elif args.yes:  # The document comes only when it is too late.
        for warning in urgent:
            _output.complain(warning)
    outcomes = _carry_out(plans, selection, len(doomed), errors) if args.yes else []
    skipped = [f"{one.checkpoint.prefix} was skipped: {one.spared}."
               for one in outcomes if one.spared]
    left = {id(one.checkpoint) for one in outcomes}
    deleted = [one for one in doomed if id(one) not in left] if args.yes else []
    if args.json:
        _output.say_json({
            "directories": [{"path": plan.directory.path,
                             "checkpoints": list(map(_as_json, plan.decisions))} for plan in plans],
            "dry_run": not args.yes, "to_free": sum(one.size for one in doomed),
            "freed": sum(one.size for one in deleted), "warnings": warnings + skipped,
            "errors": errors})
    elif doomed and args.yes:
        _report.say_some(["Warning: " + line for line in skipped])
        _output.say(f"Deleted {_report.total(deleted)}.")
    elif doomed:
        _output.say("Nothing was deleted. Add --yes to carry out this plan.")
    return _report.finish(errors)


def _refuse_an_unknown_series(args: argparse.Namespace, directories: List[Directory],
                              plans: List[Plan]) -> None:
    found = {one[0].checkpoint.series for plan in plans for one in plan.series}
    for name in args.series:
        if name not in found:
            known = series.listed(one.series for directory in directories
                                  for one in directory.checkpoints if one.step is not None)
            raise _output.Refusal(f"{args.directory} has no series {name}; it has: {known}")


def _carry_out(plans: List[Plan], selection: Selection, count: int,
               errors: List[str]) -> List[Outcome]:
    """Deletes before it writes, because the disk may have no room for a state file yet."""
    try:
        with _output.progress(count, "ckpt") as bar:
            outcomes = pruning.carry_out(plans, bar.update)
    finally:
        pruning.drop_dead_entries(plans, selection, errors)
    errors += [f"cannot delete {one.checkpoint.path(name)}: {storage.cause(error)}"
               for one in outcomes for name, error in one.failures.items()]
    errors += dict.fromkeys(f"cannot prune {one.checkpoint.directory}: {one.spared}"
                            for one in outcomes if one.is_risk)
    return outcomes


def _action(decision: Decision) -> str:
    return "keep" if decision.keep else "delete"


def _as_json(decision: Decision) -> Dict[str, Any]:
    return dict(_report.as_json(decision.checkpoint),
                action=_action(decision), reason=decision.reason)


def _show(plans: List[Plan], doomed: List[Checkpoint], warnings: List[str]) -> None:
    kept: List[Checkpoint] = []
    for plan in plans:
        decisions = plan.decisions
        kept += [one.checkpoint for one in decisions if one.keep]
        if decisions:
            _output.say(plan.directory.path)
            _report.show(("STATUS", "PLAN", "WHY"), [
                (one.checkpoint, (_report.status(one.checkpoint), _action(one), one.reason))
                for one in decisions])
            _output.say()
    freed = _output.size(sum(one.size for one in doomed))
    _output.say(f"Keep {_report.total(kept)}. "
                + (f"Delete {len(doomed):,}, which frees {freed}." if doomed
                   else "Nothing to delete."))
    for warning in warnings:
        _output.say("Warning: " + warning)
