import os
import signal
import sys

import disk

RUN = (sys.executable, "-m", "tfsaverfix", "run")
UNEDITED = """
import tensorflow as tf
v1 = tf.compat.v1 if tf.__version__.startswith(("2", "1.15")) else tf
with v1.Graph().as_default(), v1.Session() as session:
    session.run(v1.Variable(0).initializer)
    saver = v1.train.Saver(max_to_keep=1)
    latest = tf.train.latest_checkpoint("lr[1]")
    if latest:
        saver.restore(session, latest)
    for step in (3, 4) if latest else (1, 2):
        saver.save(session, "lr[1]/model", global_step=step)
"""


def test_an_unedited_program_and_its_children_get_the_fixes():
    disk.write("train.py", UNEDITED)
    disk.write("lr[1]/notes")
    assert disk.run(*RUN, "--", sys.executable, "train.py").returncode == 0
    assert disk.steps("lr[1]") == [2]
    parent = "import subprocess, sys; subprocess.check_call([sys.executable, 'train.py'])"
    assert disk.run(*RUN, "--adopt", "--", sys.executable, "-c", parent).returncode == 0
    assert disk.steps("lr[1]") == [4]


def test_arguments_status_and_signals_are_the_commands_own():
    result = disk.run(*RUN, "--", "sh", "-c", 'printf "%s|" "$@"; exit 7',
                      "sh", "--", "--adopt", "", "a b")
    assert (result.returncode, result.stdout) == (7, "--|--adopt||a b|")
    for number in (signal.SIGTERM, signal.SIGPIPE):
        assert disk.run(*RUN, "--", "sh", "-c", f"kill -{number:d} $$").returncode == -number


def test_a_command_that_cannot_run():
    disk.write("plain")
    assert [disk.run(*RUN, "--", *command).returncode
            for command in (["./nothing"], ["./plain"], [])] == [127, 126, 2]


def test_a_script_without_a_first_line_runs_as_in_a_shell():
    disk.write("script", 'echo "$1"')
    os.chmod("script", 0o755)
    assert disk.run(*RUN, "--", "./script", "a b").stdout == "a b\n"


def test_the_users_sitecustomize_still_runs(scratch):
    disk.write("site/sitecustomize.py", "MINE = 42")
    result = disk.run(*RUN, "--", "env", sys.executable, "-c",
                      "import sys, sitecustomize as s; print(s.MINE, 'tfsaverfix' in sys.modules)",
                      env={"PYTHONPATH": f"{scratch}/site:{os.environ['PYTHONPATH']}"})
    assert (result.stdout, result.stderr) == ("42 True\n", "")


def test_an_interpreter_without_wrapt_runs_as_usual_and_speaks_only_of_tensorflow():
    assert disk.run(sys.executable, "-m", "venv", "--without-pip", "bare").returncode == 0
    result = disk.run(*RUN, "--", "bare/bin/python", "-c", "import json; print(1)")
    assert (result.returncode, result.stdout, result.stderr) == (0, "1\n", "")
    disk.write("tensorflow/python/__init__.py", "")
    result = disk.run(*RUN, "--", "bare/bin/python", "-c", "import tensorflow.python")
    assert result.returncode == 0 and "left unpatched" in result.stderr and "wrapt" in result.stderr
