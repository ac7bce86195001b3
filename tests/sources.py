"""Source trees and patched installations, made from the installed TensorFlow's own files."""
import os
import re
import shutil
from pathlib import Path

import pytest

import disk
from training import VERSION, saver_module

HOME = Path(__file__).resolve().parent.parent / "patches"
MINOR = "{}.{}".format(*VERSION)
SERIES = next((path.parent for path in HOME.glob("*/releases")
               if MINOR in path.read_text().split()), HOME / MINOR)


def patches(series):
    names = (series / "series").read_text().split() if series.is_dir() else []
    return [series / name for name in names]


PATCHES = patches(SERIES)
FILES = sorted({name for patch in PATCHES
                for name in re.findall(r"^\+\+\+ b/(.+)$", patch.read_text(), re.M)})
PACKAGE = Path(saver_module.__file__).parents[2]  # tensorflow_core in 1.15.

needs_series = pytest.mark.skipif(not PATCHES, reason="there is no series for this TensorFlow")


def tree(folder):
    """The files that the series touches, laid out as in TensorFlow's repository."""
    for name in FILES:
        disk.write(Path(folder, name), (PACKAGE / name.split("/", 1)[1]).read_bytes())
    return Path(folder)


def installation(folder, source):
    """A folder for PYTHONPATH: links to the installed TensorFlow, with the tree's files on top."""
    replaced = {PACKAGE / name.split("/", 1)[1]: source / name for name in FILES}

    def mirror(original, copy):
        if original in replaced:
            shutil.copyfile(replaced[original], copy)
        elif any(original in path.parents for path in replaced):
            copy.mkdir()
            for name in set(os.listdir(original)) - {"__pycache__"}:
                mirror(original / name, copy / name)
        else:
            copy.symlink_to(original)

    os.makedirs(folder)
    for package in {"tensorflow", PACKAGE.name}:
        mirror(PACKAGE.parent / package, Path(folder, package))
    return Path(folder).resolve()
