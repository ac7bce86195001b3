import re
import sys
from pathlib import Path

import pytest

import disk
from keras_runs import needs_keras

pytestmark = [pytest.mark.kills, needs_keras]
HERE = Path(__file__).resolve().parent


def test_fit_resumes_after_kills_at_random_moments():
    result = disk.run(sys.executable, HERE / "kill_keras.py", "--kills", 5)
    print(result.stdout, result.stderr[-3000:])
    assert result.returncode == 0
    assert re.findall(r"(\d+) kills, (\d+) could not", result.stdout) == [("5", "0")] * 3
