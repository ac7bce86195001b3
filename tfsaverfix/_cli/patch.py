"""`tfsaverfix patch`: git applies the series to a scratch copy, and the result is written back.

So the tree's own repository, settings and hooks play no part, and a conflict changes nothing.
"""
import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List, NamedTuple

from .._files import atomic
from . import _output

_PACKAGE = Path(__file__).resolve().parent.parent
_VERSION_FILES = {
    "tensorflow/tf_version.bzl": rb'TF_VERSION\s*=\s*"(\d+)\.(\d+)',
    "tensorflow/core/public/version.h": rb"TF_MAJOR_VERSION (\d+)\s+#define TF_MINOR_VERSION (\d+)",
}

Contents = Dict[str, bytes]  # By path within the tree.


class Trial(NamedTuple):
    series: str
    states: Dict[str, str]  # By patch: "applied", "not applied" or "conflicts".
    conflicts: List[str]  # Files.
    found: Contents
    reverted: Contents
    patched: Contents


def main(args: argparse.Namespace) -> int:
    tree = Path(args.tree)
    try:
        trial = min((_try(series, tree) for series in _candidates(tree)), key=lambda one: (
            list(one.states.values()).count("conflicts"),
            -list(one.states.values()).count("applied")))
    except OSError as error:
        raise _output.Refusal(f"cannot use {error.filename}: {error.strerror}") from None
    if args.action == "status":
        _output.say(f"Series {trial.series}")
        _output.table([(state, name) for name, state in trial.states.items()], indent="  ")
    for name in trial.conflicts:
        cause = ("it has CRLF line ends; check the tree out with core.autocrlf=false"
                 if b"\r\n" in trial.found[name] else "it was edited, or is of another release")
        _output.complain(f"the {trial.series} series does not fit {tree / name}: {cause}. "
                         "Nothing was changed")
    if trial.conflicts:
        return _output.FAILURE
    return _output.SUCCESS if args.action == "status" else _write(tree, trial, args.action)


def _candidates(tree: Path) -> List[Path]:
    """The series for the tree's version or, if it states none, all whose files it has."""
    # A wheel holds the patches inside the package, a clone beside it.
    home = _PACKAGE / "_patches"
    home = home if home.is_dir() else _PACKAGE.parent / "patches"
    shipped = sorted(path.parent for path in home.glob("*/series"))
    for name, pattern in _VERSION_FILES.items():
        stated = re.search(pattern, (tree / name).read_bytes()) if (tree / name).is_file() else None
        if stated:
            version = b".".join(stated.groups()).decode()
            if home / version not in shipped:
                raise _output.Refusal(f"{tree / name} says {version}, and there are patches only "
                                      f"for {', '.join(series.name for series in shipped)}")
            shipped = [home / version]
            break
    fitting = [series for series in shipped if not _absent(series, tree)]
    if not fitting:
        nearest = min((_absent(series, tree) for series in shipped), key=len)
        raise _output.Refusal(f"{tree} is not the top of a TensorFlow source tree: "
                              f"{nearest[-1]} is missing")
    return fitting


def _patches(series: Path) -> List[Path]:
    return [series / name for name in (series / "series").read_text().split()]


def _files(*patches: Path) -> List[str]:
    return sorted({name.decode() for patch in patches
                   for name in re.findall(rb"^\+\+\+ b/(.+)$", patch.read_bytes(), re.M)})


def _absent(series: Path, tree: Path) -> List[Path]:
    return [tree / name for name in _files(*_patches(series)) if not (tree / name).is_file()]


def _try(series: Path, tree: Path) -> Trial:
    """Takes off whatever is applied, then applies everything. File by file, to place the blame."""
    patches = _patches(series)
    found = _read(tree, _files(*patches))
    parts = [(patch, name) for patch in patches for name in _files(patch)]
    with tempfile.TemporaryDirectory(prefix="tfsaverfix-") as folder:
        scratch = Path(folder).resolve()
        for name, data in found.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
        unapplied = [part for part in reversed(parts) if not _git_apply(scratch, *part, "-R")]
        reverted = _read(scratch, list(found))
        rejected = [part for part in parts if not _git_apply(scratch, *part)]
        patched = _read(scratch, list(found))
    states = dict.fromkeys((patch.name for patch in patches), "applied")
    states.update((patch.name, "not applied") for patch, _ in unapplied)
    states.update((patch.name, "conflicts") for patch, _ in rejected)
    conflicts = sorted({name for _, name in rejected})
    return Trial(series.name, states, conflicts, found, reverted, patched)


def _read(tree: Path, names: List[str]) -> Contents:
    return {name: (tree / name).read_bytes() for name in names}


def _git_apply(scratch: Path, patch: Path, name: str, *options: str) -> bool:
    """Applies the patch's part for one file, if it fits."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment.update(HOME=str(scratch), XDG_CONFIG_HOME=str(scratch), GIT_CONFIG_NOSYSTEM="1",
                       GIT_CEILING_DIRECTORIES=str(scratch.parent))
    try:
        result = subprocess.run(
            ["git", "apply", "--include", name, *options, str(patch)], cwd=scratch,
            env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except FileNotFoundError:
        raise _output.Refusal("patch needs git, which is not on PATH") from None
    if result.returncode not in (0, 1):
        raise _output.Refusal("git apply failed: " + os.fsdecode(result.stdout).strip())
    return result.returncode == 0


def _write(tree: Path, trial: Trial, action: str) -> int:
    wanted = trial.patched if action == "apply" else trial.reverted
    changes = [name for name in wanted if wanted[name] != trial.found[name]]
    for name in changes:
        if (tree / name).resolve() != tree.resolve() / name:
            raise _output.Refusal(f"{tree / name} is behind a symbolic link. Nothing was changed")
    written: List[str] = []
    try:
        for name in changes:
            written.append(name)
            atomic.write(bytes(tree / name), wanted[name])
    except (OSError, KeyboardInterrupt) as error:
        for name in written:
            if (tree / name).read_bytes() != trial.found[name]:
                atomic.write(bytes(tree / name), trial.found[name])
        if not isinstance(error, OSError):
            raise
        _output.complain(
            f"cannot write {tree / written[-1]}: {error.strerror}. Nothing was changed")
        return _output.FAILURE
    if changes:
        _output.say(f"{'Applied' if action == 'apply' else 'Reverted'} the {trial.series} series:")
        _output.table([(name,) for name in changes], indent="  ")
    else:
        _output.say(f"Nothing to do: the {trial.series} series is "
                    f"{'already' if action == 'apply' else 'not'} applied.")
    return _output.SUCCESS
