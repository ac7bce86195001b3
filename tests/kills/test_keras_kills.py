import re
import sys
from pathlib import Path

import pytest

import disk
from keras_runs import needs_keras, needs_keras_3

pytestmark = [pytest.mark.kills, needs_keras]
HERE = Path(__file__).resolve().parent


def test_fit_resumes_after_kills_at_random_moments():
    result = disk.run(sys.executable, HERE / "kill_keras.py", "--kills", 5)
    print(result.stdout, result.stderr[-3000:])
    assert result.returncode == 0
    assert re.findall(r"(\d+) kills, (\d+) could not", result.stdout) == [("5", "0")] * 3


@needs_keras_3
def test_a_model_so_large_that_keras_stages_its_weights():
    result = disk.run(sys.executable, HERE / "kill_keras.py", "--kills", 2, "--kinds", "large")
    assert "2 kills, 0 could not resume" in result.stdout, result.stdout + result.stderr[-3000:]


def test_a_job_that_is_killed_and_resumed_ends_with_the_same_files():
    result = disk.run(sys.executable, HERE / "kill_resumed_jobs.py", "--kills", 3)
    print(result.stdout, result.stderr[-3000:])
    assert result.returncode == 0
    assert re.findall(r"(\d+) kills in \d+ runs, (\d+) ended", result.stdout) == [("3", "0")] * 3
