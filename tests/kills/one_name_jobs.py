"""Jobs that save over one name again and again. The process that forks them must run no op."""
import contextlib
import os

import loop_disk

import training
from training import tf, v1

KINDS = ["saver", "sharded", "write"]
SIZE = 5000  # Two variables of 20 kB.

_built_ahead = {}


class SaverJob:
    """Its variables lie on two devices, so a sharded save could leave one old and one new."""

    def __init__(self, sharded):
        self.graph, self.variables = v1.Graph(), []
        with self.graph.as_default():
            for device in ("/cpu:0", "/cpu:1"):
                with v1.device(device):
                    self.variables.append(v1.Variable(v1.zeros([SIZE], v1.int32)))
            self.step = v1.placeholder(v1.int32, [])
            self.fill = [v1.assign(one, v1.fill([SIZE], self.step)) for one in self.variables]
            self.saver = v1.train.Saver(sharded=sharded)

    def open_session(self):
        # With one thread, every run has its file operations in the same order.
        config = v1.ConfigProto(device_count={"CPU": 2}, inter_op_parallelism_threads=1)
        self.session = v1.Session(graph=self.graph, config=config)
        return self.session

    def save(self, directory, step):
        self.session.run(self.fill, {self.step: step})
        with self.graph.as_default():
            self.saver.save(self.session, directory + "/model.ckpt")

    def restore(self, directory):
        self.session.run(self.fill, {self.step: -1})
        latest = v1.train.latest_checkpoint(directory)
        assert latest, "found no checkpoint"
        with self.graph.as_default():
            self.saver.restore(self.session, latest)
        return the_step_in(self.session.run(self.variables))


class WriteJob:
    """Checkpoint.write keeps no state file, so the program knows the name."""

    def __init__(self):
        self.variables = [tf.Variable(tf.zeros([SIZE], tf.int32)) for _ in range(2)]
        self.checkpoint = tf.train.Checkpoint(first=self.variables[0], second=self.variables[1])

    def fill(self, step):
        for variable in self.variables:
            variable.assign(tf.fill([SIZE], step))

    def save(self, directory, step):
        self.fill(step)
        self.checkpoint.write(directory + "/model.ckpt")

    def restore(self, directory):
        self.fill(-1)
        self.checkpoint.restore(directory + "/model.ckpt")
        return the_step_in(variable.numpy() for variable in self.variables)


def the_step_in(arrays):
    values = {value for array in arrays for value in array.tolist()}
    assert len(values) == 1, f"restored a mixture of {sorted(values)[:5]}"
    return values.pop()


def build_ahead(kind):
    """Building a graph runs no op, and is most of a job's time. Each child gets its own copy."""
    if kind != "write":
        _built_ahead[kind] = SaverJob(sharded=kind == "sharded")


@contextlib.contextmanager
def started(kind):
    if kind == "write":
        with training.eager():
            yield WriteJob()
    else:
        job = _built_ahead.pop(kind, None) or SaverJob(sharded=kind == "sharded")
        with contextlib.closing(job.open_session()):
            yield job


def save(kind, directory, step, stop_at=None):
    """Resumes, unless this is the first step, and then saves. stop_at.c watches only the save."""
    with started(kind) as job:
        if step == 1:
            os.mkdir(directory)
        else:
            job.restore(directory)
        if stop_at:
            os.environ.update(STOP_IN=directory, STOP_AT=str(stop_at))
        job.save(directory, step)


def save_twice(kind, mount, directory):
    """Pauses all through the second save. The first has reached the disk by then."""
    os.chdir(mount)
    save(kind, directory, 1)
    loop_disk.write_back(directory)
    save(kind, directory, 2, stop_at="each")
