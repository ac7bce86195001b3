"""The short form of histories.py."""
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.differential
def test_never_worse_than_stock():
    tf = pytest.importorskip("tensorflow")
    if tuple(int(number) for number in tf.__version__.split(".")[:2]) < (1, 15):
        pytest.skip("the histories need TensorFlow 1.15 or later")
    script = Path(__file__).with_name("histories.py")
    result = subprocess.run([sys.executable, str(script), "--histories", "120", "--show", "1"],
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
    print(result.stdout)
    assert result.returncode == 0
