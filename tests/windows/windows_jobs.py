"""Small training jobs, the spellings of a folder, and a second process that holds a file."""
import contextlib
import os
import subprocess
import sys

import tensorflow as tf

import tfsaverfix  # noqa: F401

v1 = tf.compat.v1

# Each takes a folder such as T:\tests\one\run. The script `run` makes T: the share as well.
SPELLINGS = {
    "backslashes": lambda path: path,
    "slashes": lambda path: path.replace("\\", "/"),
    "doubled slashes": lambda path: path.replace("\\", "//") + "/",
    "doubled backslashes": lambda path: path.replace("\\", "\\\\") + "\\",
    "relative": os.path.relpath,
    "relative to the drive": lambda path: "T:" + os.path.relpath(path),
    "other case": str.swapcase,
    "UNC": lambda path: "\\\\server\\share" + path[2:],
    "UNC with slashes": lambda path: "//server/share" + path[2:].replace("\\", "/"),
}


def train(prefix, steps, keep=2, resume=None, **options):
    """Each checkpoint holds its step. Returns the step that it resumed from."""
    with job(keep, **options) as (saver, session, value):
        if resume:
            saver.restore(session, tf.train.latest_checkpoint(resume))
            listed = tf.train.get_checkpoint_state(resume).all_model_checkpoint_paths
            saver.recover_last_checkpoints(list(listed))
        start = session.run(value)
        for step in steps:
            value.load(step, session)
            saver.save(session, prefix, step)
        return start


@contextlib.contextmanager
def job(keep, **options):
    with tf.Graph().as_default(), v1.Session() as session:
        value = v1.Variable(0, name="value")
        session.run(value.initializer)
        yield v1.train.Saver(max_to_keep=keep, **options), session, value


def stems(folder):
    """The checkpoints of which any file is there."""
    return sorted({name.split(".")[0] for name in os.listdir(folder)} - {"checkpoint"})


_HOLDER = """
import ctypes, sys, time
handle = ctypes.windll.kernel32.CreateFileW(sys.argv[1], 1, int(sys.argv[2]), None, 3, 0, None)
print(handle != -1, flush=True)
time.sleep(float(sys.argv[3])) if float(sys.argv[3]) else sys.stdin.read()
"""


@contextlib.contextmanager
def held_open(path, lets_others_write=True, seconds=0):
    """By default as Python's open holds it. `seconds` makes the holder let go by itself."""
    arguments = [path, "3" if lets_others_write else "1", str(seconds)]
    with subprocess.Popen([sys.executable, "-S", "-c", _HOLDER, *arguments],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"True"
        yield
