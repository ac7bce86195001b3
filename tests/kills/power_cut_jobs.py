"""The job that loses power, and the job that resumes after it.

The importing process never runs a session, so each job can be a forked child.
"""
import contextlib
import logging
import os
import signal

import loop_disk

import tfsaverfix  # noqa: F401
import training

SIZE = 25000  # A checkpoint of 100 kB.

# A fallback warns, and here most restarts need one.
logging.getLogger("tfsaverfix").addHandler(logging.NullHandler())


@contextlib.contextmanager
def started(kind, directory, keep):
    """Resumes as a program would. Gives the prefix, the value in it, and a function that saves."""
    if kind == "manager":
        with training.eager():
            run = training.Managed(directory, keep, SIZE)
            yield run.manager.latest_checkpoint, run.resumed, run.save
    else:
        model = training.Model(keep, SIZE)
        latest = training.v1.train.latest_checkpoint(directory)
        yield (latest, model.restore(latest) if latest else 0,
               lambda step: model.save(directory + "/model", step))


def train(kind, directory, keep):
    """Pauses all through the save that evicts the last checkpoint that was written back."""
    os.mkdir(directory)
    with started(kind, directory, keep) as (_, _, save):
        for step in range(1, 2 * keep):
            save(step)
            if step == keep:
                loop_disk.write_back(directory)
        os.environ.update(STOP_IN=directory, STOP_AT="each")
        save(2 * keep)


def resume(kind, directory, keep):
    """Must restore a step no older than the one that was written back, and then save again."""
    with started(kind, directory, keep) as (latest, step, save):
        assert latest, "found no checkpoint"
        assert latest.endswith(f"-{step}") and step >= keep, f"restored {step} from {latest}"
        saved = save(step + 1)
        assert training.v1.train.latest_checkpoint(directory) == saved, "lost its next save"


def in_child(job, *arguments, at_pause=None):
    """Runs the job to its end. Returns why it failed, or an empty string."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            job(*arguments)
        except BaseException as error:
            # The parent reads only at the end, so this has to fit in the pipe.
            os.write(writer, f"{type(error).__name__}: {error}"[:500].encode())
        finally:
            os._exit(0)
    os.close(writer)
    status = os.waitpid(child, os.WUNTRACED)[1]
    while os.WIFSTOPPED(status):
        try:
            at_pause()
        except BaseException:
            # A paused job would keep the disk mounted for ever.
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            raise
        os.kill(child, signal.SIGCONT)
        status = os.waitpid(child, os.WUNTRACED)[1]
    with os.fdopen(reader) as pipe:
        return pipe.read() if status == 0 else f"it crashed, with the wait status {status}"
