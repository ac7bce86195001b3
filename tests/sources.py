"""Source trees and patched installations, made from the installed TensorFlow's own files."""
import os
import re
import shutil
from pathlib import Path

import pytest

import disk
from training import VERSION, saver_module

SERIES = Path(__file__).resolve().parent.parent / "patches" / "{}.{}".format(*VERSION)
PATCHES = ([SERIES / name for name in (SERIES / "series").read_text().split()]
           if SERIES.is_dir() else [])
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
    for package in {"tensorflow", PACKAGE.name}:
        shutil.copytree(PACKAGE.parent / package, Path(folder, package), copy_function=os.symlink,
                        ignore=lambda where, _: ["include"] if where == str(PACKAGE) else [])
    for name in FILES:
        target = Path(folder, PACKAGE.name, name.split("/", 1)[1])
        target.unlink()
        shutil.copyfile(source / name, target)
    return Path(folder).resolve()
