"""The series of source patches that ship with the package, and which of them a tree needs."""
import re
from pathlib import Path
from typing import List

from . import _output

_PACKAGE = Path(__file__).resolve().parent.parent
_VERSION_FILES = {
    "tensorflow/tf_version.bzl": rb'TF_VERSION\s*=\s*"(\d+)\.(\d+)',
    "tensorflow/core/public/version.h":
        rb"TF_MAJOR_VERSION (\d+)\s+#define TF_MINOR_VERSION (\d+)",
}


def _home() -> Path:
    """A wheel holds the patches inside the package, a clone beside it."""
    inside = _PACKAGE / "_patches"
    return inside if inside.is_dir() else _PACKAGE.parent / "patches"


def current() -> List[Path]:
    return sorted(path.parent for path in _home().glob("*/releases"))


def outdated() -> List[Path]:
    """The series of earlier releases of this package. They are only ever taken off."""
    return sorted(path.parent for path in _home().glob("outdated/*/*/series"))


def releases(series: Path) -> List[str]:
    return (series / "releases").read_text().split()


def patches(series: Path) -> List[Path]:
    return [series / name for name in (series / "series").read_text().split()]


def files(*patches: Path) -> List[str]:
    return sorted({name.decode() for patch in patches
                   for name in re.findall(rb"^\+\+\+ b/(.+)$", patch.read_bytes(), re.M)})


def candidates(tree: Path) -> List[Path]:
    """The series for the tree's version or, if it states none, all whose files it has."""
    shipped = _for_stated_version(tree) or current()
    fitting = [series for series in shipped if not _absent(series, tree)]
    if not fitting:
        nearest = min((_absent(series, tree) for series in shipped), key=len)
        raise _output.Refusal(f"{tree} is not the top of a TensorFlow source tree: "
                              f"{nearest[-1]} is missing")
    return fitting


def _for_stated_version(tree: Path) -> List[Path]:
    for name, pattern in _VERSION_FILES.items():
        stated = re.search(pattern, (tree / name).read_bytes()) if (tree / name).is_file() else None
        if stated:
            version = b".".join(stated.groups()).decode()
            covering = [series for series in current() if version in releases(series)]
            if not covering:
                raise _output.Refusal(f"{tree / name} says {version}, and there are patches only "
                                      f"for {' and '.join(map(_span, current()))}")
            return covering
    return []


def _span(series: Path) -> str:
    first, *others = releases(series)
    return f"{first} to {others[-1]}" if others else first


def _absent(series: Path, tree: Path) -> List[Path]:
    return [tree / name for name in files(*patches(series)) if not (tree / name).is_file()]
