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


def one_name(*options):
    """Returns the counts of kills and of lost runs, for each line. The script checks the rest."""
    result = disk.run(sys.executable, HERE / "kill_one_name.py", *options)
    print(result.stdout, result.stderr[-3000:])
    assert result.returncode == 0
    return [(int(kills), int(lost))
            for kills, lost in re.findall(r"(\d+) kills, (\d+) could not", result.stdout)]


@pytest.mark.parametrize("kind", ["saver", "sharded", "write"])
def test_a_kill_at_each_file_operation_of_a_save_over_one_name(kind):
    (first_kills, lost), (second_kills, lost_later) = one_name("--kinds", kind)
    assert first_kills >= 40 and second_kills >= 15
    assert lost == lost_later == 0


def test_stock_loses_the_run_to_a_kill_in_a_save_over_one_name():
    """This shows that the kills reach the moment that matters, so the other test can fail."""
    ((_, lost),) = one_name("--stock", "--kinds", "saver")
    assert lost > 0
