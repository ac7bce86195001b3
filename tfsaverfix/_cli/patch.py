"""`tfsaverfix patch`: reports a trial of the series, or writes its result to the tree."""
import argparse
from pathlib import Path
from typing import List

from .._files import replace
from . import _patch_trial, output
from ._patch_trial import Trial


def main(args: argparse.Namespace) -> int:
    if not args.tree:  # An unset shell variable must not come to mean the working directory.
        raise output.Refusal("TREE is empty")
    tree = Path(args.tree)
    try:
        trial = min((_patch_trial.of(series, tree) for series in _patch_trial.candidates(tree)),
                    key=lambda trial: len(trial.conflicts))
    except OSError as error:
        raise output.Refusal(f"cannot use {error.filename}: {error.strerror}") from None
    if args.action == "status":
        output.say(f"Series {trial.series}")
        output.table([(state, name) for name, state in trial.states.items()], indent="  ")
    for name in trial.conflicts:
        cause = ("it has CRLF line ends; check the tree out with core.autocrlf=false"
                 if b"\r\n" in trial.found[name]
                 else "it was edited, has other patches, or is of another release")
        output.complain(f"the {trial.series} series does not fit {tree / name}: {cause}. "
                        "Nothing was changed")
    if trial.conflicts:
        return output.FAILURE
    return output.SUCCESS if args.action == "status" else _write(tree, trial, args.action)


def _write(tree: Path, trial: Trial, action: str) -> int:
    wanted = trial.patched if action == "apply" else trial.reverted
    changes = [name for name in wanted if wanted[name] != trial.found[name]]
    for name in changes:
        if (tree / name).resolve() != tree.resolve() / name:
            raise output.Refusal(f"{tree / name} is behind a symbolic link. Nothing was changed")
    written: List[str] = []
    try:
        for name in changes:
            written.append(name)
            replace.with_bytes(str(tree / name), wanted[name])
    except (OSError, KeyboardInterrupt) as error:
        for name in written:
            if (tree / name).read_bytes() != trial.found[name]:
                replace.with_bytes(str(tree / name), trial.found[name])
        if not isinstance(error, OSError):
            raise
        output.complain(
            f"cannot write {tree / written[-1]}: {error.strerror}. Nothing was changed")
        return output.FAILURE
    if changes:
        output.say(f"{'Applied' if action == 'apply' else 'Reverted'} the {trial.series} series:")
        output.table([(name,) for name in changes], indent="  ")
    else:
        state = "already" if action == "apply" else "not"
        output.say(f"Nothing to do: the {trial.series} series is {state} applied.")
    return output.SUCCESS
