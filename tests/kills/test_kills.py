import re
import sys
from pathlib import Path

import pytest

import disk

pytestmark = pytest.mark.kills
HERE = Path(__file__).resolve().parent


def kills(*options, **environment):
    """The script asserts on every restart. Returns its count of kills for each kind of job."""
    result = disk.run(sys.executable, HERE / "kill_jobs.py", *options, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr[-3000:]
    print(result.stdout)
    return [int(count) for count in re.findall(r"(\d+) kills", result.stdout)]


def test_a_kill_at_each_file_operation_of_a_save(scratch):
    build = disk.run("cc", "-shared", "-fPIC", "-o", "stop_at.so", HERE / "stop_at.c", "-ldl")
    assert build.returncode == 0, build.stderr
    assert min(kills("--each", LD_PRELOAD=str(scratch / "stop_at.so"))) >= 16


def test_kills_at_random_moments():
    assert set(kills("--kills", 25)) == {25}
