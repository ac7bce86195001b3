"""One side's process. It imports TensorFlow once, and forks a job for each restart.

    fork_server.py DESCRIPTOR plain|import JOB_MODULE
"""
import gc
import importlib
import logging
import os
import signal
import sys
import tempfile
import traceback
import warnings
from multiprocessing.connection import Connection

PATIENCE = 20  # A call that takes more seconds than this has hung.
NO_MORE_JOBS = 99


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def serve(job, connection):
    """Answers requests with (kind, value). Returns the exit status of the job."""
    while True:
        try:
            request, arguments = connection.recv()
        except EOFError:
            return NO_MORE_JOBS
        if request == "exit":
            return 0
        signal.alarm(PATIENCE)
        try:
            outcome = "returned", getattr(job, request)(**arguments)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = "raised", "{}: {:.300} ({}:{})".format(
                type(error).__name__, " ".join(str(error).split()),
                os.path.basename(place.filename), place.lineno)
        signal.alarm(0)
        connection.send(outcome)


def ending(status):
    if os.WIFEXITED(status):
        expected = os.WEXITSTATUS(status) in (0, signal.SIGXFSZ)
    else:
        expected = os.WTERMSIG(status) == signal.SIGKILL
        if os.WTERMSIG(status) == signal.SIGALRM:
            return "hung", None
    return ("ended", None) if expected else ("crashed", f"wait status {status}")


def main():
    connection, with_import = Connection(int(sys.argv[1])), sys.argv[2] == "import"
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    package = importlib.import_module("tfsaverfix") if with_import else None
    job = importlib.import_module(sys.argv[3])
    with tempfile.TemporaryDirectory() as directory:
        job.warm_up(directory)
    if package:
        # Two stock sides would agree on everything.
        assert package.status()[job.FIX].applied, package.status()
    else:
        assert "tfsaverfix" not in sys.modules
    source = (package or sys.modules[job.STOCK_MODULE]).__file__
    connection.send(f"TensorFlow {job.tf.__version__}, {source}")

    gc.disable()  # A collection in a job would copy most of the parent's pages.
    while True:
        child = os.fork()
        if child == 0:
            try:
                os._exit(serve(job.Job(die), connection))
            finally:
                os._exit(1)
        status = os.waitpid(child, 0)[1]
        if os.WIFEXITED(status) and os.WEXITSTATUS(status) == NO_MORE_JOBS:
            os._exit(0)
        connection.send(ending(status))


if __name__ == "__main__":
    main()
