"""Small real training runs, on any release of TensorFlow."""
import contextlib
import importlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf

import tfsaverfix

VERSION = tuple(int(number) for number in re.findall(r"\d+", tf.__version__)[:2])
v1 = tf.compat.v1 if VERSION >= (1, 14) else tf
v1.logging.set_verbosity(v1.logging.FATAL)

file_io = importlib.import_module("tensorflow.python.lib.io.file_io")
saver_module = importlib.import_module("tensorflow.python.training.saver")
# The module has moved twice, and the saver module has always imported it from its current home.
management = getattr(saver_module, "checkpoint_management", saver_module)

FORMATS = pytest.mark.parametrize("options", [
    {}, {"sharded": True}, {"write_version": 1}, {"write_version": 1, "sharded": True},
], ids=["v2", "v2-sharded", "v1", "v1-sharded"])


def since(*version):
    return pytest.mark.skipif(VERSION < version, reason="this TensorFlow lacks the feature")


HAS_ESTIMATOR = pytest.mark.skipif(not (1, 12) <= VERSION <= (2, 15), reason="it has no Estimator")
HAS_KERAS_2 = pytest.mark.skipif(not (2, 4) <= VERSION <= (2, 15), reason="it has no Keras 2")


def stock_raises(*types):
    """Marks how a test fails with --stock, in place of the default, AssertionError."""
    # A mark that is called with one class would decorate that class.
    return pytest.mark.stock_raises.with_args(*types)


class Model:
    """A variable that holds the step, and a Saver for it."""

    def __init__(self, keep=3, size=1, **options):
        self.graph = v1.Graph()
        with self.graph.as_default():
            self.value = v1.Variable(v1.zeros([size], v1.int32), name="value")
            self._step = v1.placeholder(v1.int32, [])
            self._assign = v1.assign(self.value, v1.fill([size], self._step))
            self.saver = v1.train.Saver(max_to_keep=keep, **options)
        self.session = v1.Session(graph=self.graph)
        self.session.run(self.value.initializer)

    def save(self, prefix, step, **options):
        self.session.run(self._assign, {self._step: step or 0})
        with self.graph.as_default():
            return self.saver.save(self.session, prefix, global_step=step, **options)

    def restore(self, prefix):
        with self.graph.as_default():
            self.saver.restore(self.session, prefix)
        (step,) = set(self.session.run(self.value).tolist())
        return step

    def recover(self, directory):
        """Resumes as MonitoredTrainingSession does."""
        state = v1.train.get_checkpoint_state(directory)
        step = self.restore(state.model_checkpoint_path)
        self.saver.recover_last_checkpoints(list(state.all_model_checkpoint_paths))
        return step


class Managed:
    """A variable that holds the step, and a CheckpointManager that has resumed. Needs eager()."""

    def __init__(self, directory, keep=3, size=1, **options):
        self.value = tf.Variable(tf.zeros([size], tf.int32))
        self.checkpoint = tf.train.Checkpoint(value=self.value)
        self.manager = management.CheckpointManager(  # Not public yet in 1.12.
            self.checkpoint, directory, keep, **options)
        self.checkpoint.restore(self.manager.latest_checkpoint)
        (self.resumed,) = set(self.value.numpy().tolist())

    def save(self, step, **options):
        self.value.assign(tf.fill(self.value.shape, step))
        return self.manager.save(checkpoint_number=step, **options)


def eager():
    from tensorflow.python.eager import context

    return context.eager_mode()


def train(prefix, steps, keep=3, resume=None, **options):
    """One Saver run. Creates the directory; `resume` names one to restore from first."""
    os.makedirs(os.path.dirname(str(prefix).replace("file://", "")) or ".", exist_ok=True)
    model = Model(keep, **options)
    if resume:
        model.restore(v1.train.latest_checkpoint(resume))
    return [model.save(prefix, step) for step in steps]


def manage(directory, steps, keep=3, **options):
    """One CheckpointManager run. Returns the step that it resumed from."""
    if VERSION < (1, 15):  # Later releases make it themselves.
        os.makedirs(directory, exist_ok=True)
    with eager():
        run = Managed(directory, keep, **options)
        for step in steps:
            run.save(step)
        return run.resumed


def monitor(directory, count, keep=3):
    """One MonitoredTrainingSession run, which resumes by itself."""
    with v1.Graph().as_default():
        advance = v1.assign_add(v1.train.get_or_create_global_step(), 1)
        scaffold = v1.train.Scaffold(saver=v1.train.Saver(max_to_keep=keep, sharded=True))
        with v1.train.MonitoredTrainingSession(
                checkpoint_dir=directory, scaffold=scaffold, save_checkpoint_steps=1,
                save_summaries_steps=None, save_summaries_secs=None,
                log_step_count_steps=None) as session:
            for _ in range(count):
                session.run(advance)
    v1.summary.FileWriterCache.clear()  # Else an event file is flushed at some later moment.


def estimate(directory, count, keep=3):
    """One Estimator run, which resumes by itself. Returns the step that it reached."""
    def model_fn(features, labels, mode):
        advance = v1.assign_add(v1.train.get_global_step(), 1)
        return tf.estimator.EstimatorSpec(mode, loss=tf.constant(0.0), train_op=advance)

    config = tf.estimator.RunConfig(directory, save_checkpoints_steps=1, keep_checkpoint_max=keep)
    estimator = tf.estimator.Estimator(model_fn, config=config)
    estimator.train(lambda: ({}, None), steps=count)
    v1.summary.FileWriterCache.clear()
    return int(estimator.latest_checkpoint().rpartition("-")[2])


def dense(weight):
    """A Keras model with one weight."""
    model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1, use_bias=False)])
    model.weights[0].assign([[weight]])
    return model


# What a save over one name may have made of the index, by the time that its data is in place.
INDEX_AFTER = {
    "old": lambda old, new: old,
    "empty": lambda old, new: b"",
    "cut": lambda old, new: new[:len(new) // 2],
    "new": lambda old, new: new,
}


class Stopped(BaseException):
    pass


@contextlib.contextmanager
def stopped_while_saving(prefix, index="empty", killed=True):
    """Stops the block once a save has replaced the prefix's data, and leaves the index as told.

    A killed job cleans nothing up, so its directory is put back as it was at that moment.
    """
    directory, index_file = os.path.dirname(prefix), Path(prefix + ".index")
    old_index, data = index_file.read_bytes(), prefix + ".data-00000-of-00001"

    def stopping(write):
        def write_and_stop(*args, **kwargs):
            result = write(*args, **kwargs)
            if os.path.samestat(os.stat(data), os.fstat(old_data.fileno())):
                return result
            patches.undo()
            index_file.write_bytes(INDEX_AFTER[index](old_index, index_file.read_bytes()))
            if killed:
                subprocess.run(["cp", "-a", directory, "at-the-kill"], check=True)
            raise Stopped

        return write_and_stop

    patches = pytest.MonkeyPatch()
    operations = importlib.import_module("tensorflow.python.ops.gen_io_ops")
    for owner, name in [(v1.Session, "run"), (operations, "merge_v2_checkpoints")]:
        patches.setattr(owner, name, stopping(getattr(owner, name)))
    try:
        with open(data, "rb") as old_data, pytest.raises(Stopped):
            yield
    finally:
        patches.undo()
    if killed:
        shutil.rmtree(directory)
        os.rename("at-the-kill", directory)


def overwrite(prefix, value, **options):
    """One Saver's save of the value, under a name without a step."""
    os.makedirs(os.path.dirname(prefix), exist_ok=True)
    # Unless it is sharded, 0.12 rewrites the data in place, and a link cannot keep the old.
    model = Model(**{"sharded": VERSION < (1, 0), **options})
    with model.graph.as_default():
        model.session.run(v1.assign(model.value, [value]))
        model.saver.save(model.session, prefix)


def interrupt(prefix, index="empty", killed=True, **options):
    """Saves 1, and stops a save of 2 over it."""
    overwrite(prefix, 1, **options)
    with stopped_while_saving(prefix, index, killed):
        overwrite(prefix, 2, **options)


def latest_step(directory):
    prefix = v1.train.latest_checkpoint(directory)
    return None if prefix is None else Model().restore(prefix)


@contextlib.contextmanager
def stock():
    tfsaverfix.uninstall()
    try:
        yield
    finally:
        tfsaverfix.install()
