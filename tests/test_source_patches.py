"""Runs the library's tests on a copy of the wheel with the series applied."""
import os
import sys
from pathlib import Path

import pytest

import disk
import sources
from tfsaverfix._cli import main

pytestmark = [pytest.mark.source_patches, sources.needs_series]
LIBRARY = Path(__file__).resolve().parent / "library"


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patched")
    assert main(["patch", "apply", str(sources.tree(folder / "tree"))]) == 0
    return sources.installation(folder / "site", folder / "tree")


@pytest.mark.parametrize("options", [["--source-patched"], ["-m", "in_patches"]],
                         ids=["alone", "with-the-import"])
def test_retention_and_look_up(options, patched):
    result = disk.run(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider",
                      "--basetemp", os.path.abspath("inner"), *options, LIBRARY,
                      env={"PYTHONPATH": str(patched)})
    assert result.returncode == 0, result.stdout[-5000:]
