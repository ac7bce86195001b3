"""`tfsaverfix prune`: one plan, shown as a table or as JSON, and carried out with --yes."""
import argparse
from typing import Any, Dict, List, Set

import tqdm

from .. import _checkpoint, _paths, _state, _storage
from .._rescue import inventory, retention, state_files
from .._rescue.inventory import Directory
from .._rescue.retention import MISSING, UNLISTED, Decision, Item
from . import _output, _report

_BATCH = 100  # Items between two updates of the progress bar.
_MILESTONES = ("Unlisted checkpoints may be milestones that keep_checkpoint_every_n_hours kept on "
               "purpose. --keep-every-n-hours or --keep-every-n-steps spares some.")


def main(args: argparse.Namespace) -> int:
    directories, errors = _report.take_inventory(args, args.keep + inventory.DEPTH)
    policy = retention.Policy(args.keep, args.keep_every_n_hours, args.keep_every_n_steps)
    plans = [retention.plan(directory.items, policy) for directory in directories]
    doomed = [[one.item for one in plan if not one.keep] for plan in plans]
    planned = [item for items in doomed for item in items]
    warnings = _warnings(directories, planned)
    if not args.json:
        _show(directories, plans, planned, warnings)
    deleted = _carry_out(directories, doomed, errors) if args.yes else []
    if args.json:
        _output.say_json({
            "directories": [{"path": directory.spelled, "checkpoints": list(map(_as_json, plan))}
                            for directory, plan in zip(directories, plans)],
            "dry_run": not args.yes, "to_free": sum(item.size for item in planned),
            "freed": sum(item.size for item in deleted), "warnings": warnings, "errors": errors})
    elif planned and args.yes:
        _output.say(f"Deleted {_report.total(deleted)}.")
    elif planned:
        _output.say("Nothing was deleted. Add --yes to carry out this plan.")
    return _report.finish(errors)


def _warnings(directories: List[Directory], planned: List[Item]) -> List[str]:
    warnings = [_MILESTONES] if any(item.status == UNLISTED for item in planned) else []
    for directory in directories:
        found = directory.state()
        if found and found.problem:
            warnings.append(f"{directory.shown(found.name)} cannot be used ({found.problem}), so "
                            "the latest checkpoint is not known for certain.")
    missing = sum(item.status == MISSING for one in directories for item in one.items)
    if missing:
        warnings.append(f"The state files will no longer list {missing:,} missing checkpoint(s).")
    return warnings


def _action(decision: Decision) -> str:
    return "keep" if decision.keep else "delete"


def _as_json(decision: Decision) -> Dict[str, Any]:
    return dict(_report.as_json(decision.item), action=_action(decision), reason=decision.reason)


def _show(directories: List[Directory], plans: List[List[Decision]], planned: List[Item],
          warnings: List[str]) -> None:
    decisions = {one.item: one for plan in plans for one in plan}
    for directory, plan in zip(directories, plans):
        if plan:
            _output.say(directory.spelled)
            _report.show(
                [one.item for one in plan], ("STATUS", "PLAN", "WHY"),
                lambda item: (item.status, _action(decisions[item]), decisions[item].reason))
            _output.say()
    kept = [item for item, decision in decisions.items() if decision.keep]
    freed = _output.size(sum(item.size for item in planned))
    _output.say(f"Keep {_report.total(kept)}. "
                + (f"Delete {len(planned):,}, which frees {freed}." if planned
                   else "Nothing to delete."))
    for warning in warnings:
        _output.say("Warning: " + warning)


def _carry_out(directories: List[Directory], doomed: List[List[Item]],
               errors: List[str]) -> List[Item]:
    """Deletes before it writes, because the disk may have no room for a state file yet."""
    deleted = []
    try:
        with tqdm.tqdm(total=sum(map(len, doomed)), disable=None, leave=False, unit="ckpt") as bar:
            for directory, items in zip(directories, doomed):
                for start in range(0, len(items), _BATCH):
                    batch = items[start:start + _BATCH]
                    deleted += _delete(directory, batch, errors)
                    bar.update(len(batch))
    finally:  # Only now, since a state file may list checkpoints of another directory.
        for directory, items in zip(directories, doomed):
            spared = {item.name for item in set(directory.items).difference(items) if item.whole}
            for state_file in directory.states:
                try:
                    _drop_dead_entries(directory, state_file, spared)
                except _storage.FAILURES as error:
                    errors.append(f"cannot update {directory.shown(state_file.name)}: "
                                  + _storage.cause(error))
    return deleted


def _delete(directory: Directory, items: List[Item], errors: List[str]) -> List[Item]:
    names = [name for item in items for name in item.files]
    failures = _checkpoint.delete(directory.resolved, names)
    errors += [f"cannot delete {directory.shown(name)}: {_storage.cause(error)}"
               for name, error in failures.items()]
    return [item for item in items if failures.keys().isdisjoint(item.files)]


def _drop_dead_entries(directory: Directory, before: state_files.StateFile,
                       spared: Set[str]) -> None:
    if before.is_backup or before.name in directory.links:
        return
    current = state_files.read(directory.resolved, before.name)  # A running job may have moved on.
    if current is None or current.state is None:
        return
    # In a copy, the entry of a deleted checkpoint would otherwise come to mean the original's.
    meaning = dict(current.meaning, **before.meaning)
    alive = {entry: entry for entry in current.meaning
             if entry == current.state.model_checkpoint_path
             or (meaning[entry].directory == directory.resolved and meaning[entry].name in spared)
             or state_files.is_whole(meaning[entry])}
    if len(alive) < len(current.meaning):
        _storage.write(_paths.join(directory.resolved, before.name),
                       _state.serialize(state_files.respelled(current.state, alive)))
