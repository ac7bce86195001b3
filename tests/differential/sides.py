"""The two sides as the comparison sees them: a fork server and a disk each."""
import collections
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import disks

HERE = Path(__file__).resolve().parent


class Outcome(collections.namedtuple("Outcome", "kind value")):
    @property
    def failed(self):
        return self.kind in ("raised", "hung", "crashed")

    @property
    def job_is_gone(self):
        return self.kind not in ("returned", "raised")


class Side:
    def __init__(self, disk, temporary, with_import, path, job_module):
        self.disk, self.with_import = disk, with_import
        self.in_job = False
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith("TFSAVERFIX_")}
        environment.update(
            PYTHONPATH=os.pathsep.join(filter(None, path)), TMPDIR=temporary, PYTHONHASHSEED="0",
            TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="",
            OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, str(HERE / "fork_server.py"), str(theirs.fileno()),
                 "import" if with_import else "plain", job_module],
                env=environment, pass_fds=[theirs.fileno()])

    def wait_until_ready(self):
        try:
            return self.connection.recv()
        except EOFError:
            sys.exit("A side did not start. Its error is above.")

    def send(self, request, **arguments):
        for name in {"cwd", "directory"}.intersection(arguments):
            arguments[name] = arguments[name].replace(disks.ROOT, self.disk.root)
        self.connection.send((request, arguments))

    def receive(self):
        outcome = Outcome(*self.connection.recv())
        self.in_job = not outcome.job_is_gone
        return outcome

    def ask(self, request, **arguments):
        self.send(request, **arguments)
        return self.receive()

    def end_job(self):
        if self.in_job:
            self.send("exit")
            self.receive()

    def close(self):
        self.connection.close()
        self.process.wait()


@contextlib.contextmanager
def started(*recipes):
    """A side for each (with_import, path, job_module)."""
    can_mount = disks.enter_private_mount_namespace()
    with contextlib.ExitStack() as stack:
        scratch = os.path.realpath(stack.enter_context(tempfile.TemporaryDirectory(
            prefix="histories", dir="/dev/shm" if os.path.isdir("/dev/shm") else None)))
        sides = []
        for name, recipe in zip("abc", recipes):
            disk = disks.Disk(os.path.join(scratch, name), can_mount)
            stack.callback(disk.close)
            sides.append(Side(disk, scratch, *recipe))
            stack.callback(sides[-1].close)
        yield sides


def both(patched=None):
    """Stock, and either the import or the patched TensorFlow in the given folder."""
    inherited = os.environ.get("PYTHONPATH")
    second = [os.path.abspath(patched), inherited] if patched else [inherited, str(HERE.parents[1])]
    return started((False, [inherited], "job"), (not patched, second, "job"))


def for_keras(package=None):
    """Stock, the import from the given folder, and a stock process that only loads files."""
    inherited = os.environ.get("PYTHONPATH")
    folder = os.path.abspath(package) if package else str(HERE.parents[1])
    return started((False, [inherited], "keras_job"), (True, [folder, inherited], "keras_job"),
                   (False, [inherited], "keras_job"))
