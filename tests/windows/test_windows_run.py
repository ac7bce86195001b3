"""`run` stands in for a command that it cannot become."""
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

RUN = [sys.executable, "-m", "tfsaverfix", "run"]


def run(*command, **options):
    return subprocess.run([*RUN, *command], capture_output=True, timeout=200, **options)


def test_arguments_and_input_arrive_unchanged():
    words = ["two words", 'say "hi"', "", "it's", "C:\\a b\\", '\\"', "%PATH% & ^ *", "é日"]
    code = "import json, sys; print(json.dumps([*sys.argv[1:], input()]))"
    assert json.loads(run("--", "python", "-c", code, *words, input=b"in\n").stdout) == [
        *words, "in"]


@pytest.mark.parametrize("status", [0, 3, 0xC0000005])
def test_the_exit_status_is_passed_on(status):
    code = f"import ctypes; ctypes.windll.kernel32.ExitProcess({status})"
    assert run("--", sys.executable, "-c", code).returncode == status


def test_a_missing_command():
    result = run("--", "no-such-program")
    assert result.returncode == 127 and b"cannot run no-such-program" in result.stderr


def test_a_batch_file_is_found_without_its_suffix():
    Path("train.bat").write_text("@exit /b 7\n")
    assert run("--", "train").returncode == 7


def test_killing_run_ends_the_command():
    code = "import time; print('started', flush=True); time.sleep(20); print('survived')"
    with subprocess.Popen([*RUN, "--", "python", "-c", code], stdout=subprocess.PIPE) as runner:
        assert runner.stdout.readline().strip() == b"started"
        runner.kill()
        assert runner.stdout.read() == b""


def test_an_unchanged_program_gets_the_fixes():
    Path("my train.py").write_text(
        "import tensorflow as tf\n"
        "checkpoint = tf.train.Checkpoint(value=tf.Variable(1))\n"
        "for _ in range(4):\n"
        "    checkpoint.save('run//ckpt')\n")
    result = run("--strict", "--keep", "2", "--", "python", "my train.py")
    assert result.returncode == 0, result.stderr
    assert sum(".data-" in name for name in os.listdir("run")) == 2
