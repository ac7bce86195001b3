import re
import sys
from pathlib import Path

import pytest

import disk

pytestmark = pytest.mark.kills
HERE = Path(__file__).resolve().parent


def power_cuts(*options, status, **environment):
    """Returns the counts of cuts and of failures, for each kind of job and limit."""
    result = disk.run(sys.executable, HERE / "power_cuts.py", *options, env=environment)
    print(result.stdout, result.stderr[-3000:])
    assert result.returncode == status
    return [(int(cuts), int(failures))
            for cuts, failures in re.findall(r"(\d+) cuts, (\d+) could not", result.stdout)]


def test_a_power_cut_at_each_file_operation_of_a_save():
    counts = power_cuts(status=0)
    assert [failures for _, failures in counts] == [0, 0, 0, 0]
    assert min(cuts for cuts, _ in counts) >= 24


def test_a_power_cut_at_each_file_operation_of_a_save_over_one_name():
    counts = power_cuts("--one-name", status=0)
    assert [failures for _, failures in counts] == [0, 0, 0]
    assert min(cuts for cuts, _ in counts) >= 40


def test_without_sync_a_power_cut_loses_the_run():
    """This shows that the simulated cut does lose data, so the other test can fail."""
    ((_, failures),) = power_cuts("--kinds", "saver", "--limits", 3, status=1,
                                  TFSAVERFIX_DISABLE="sync")
    assert failures > 0
