"""The jobs that calls.py traces. Each marks what is to be counted with a look at a missing file."""
import contextlib
import os
import sys

import directories
import timing  # noqa: F401

# isort: split
import keras_runs
import tfsaverfix
import training
from training import tf

KEEP, WIDTH = 3, 250
WARM_UP, ROUNDS = 6, 12


@contextlib.contextmanager
def counted():
    os.path.exists("/mark-start")
    yield
    os.path.exists("/mark-end")


def in_rounds(save):
    for step in range(WARM_UP + ROUNDS):
        with counted() if step >= WARM_UP else contextlib.nullcontext():
            save(step)


def saver(size):
    os.makedirs("run", exist_ok=True)
    model = training.Model(keep=KEEP)
    with model.graph.as_default():
        in_rounds(lambda step: model.saver.save(model.session, "run/model", step))


def manager(size):
    variables = [tf.Variable(tf.random.normal([WIDTH, WIDTH // 2])) for _ in range(size)]
    in_rounds(tf.train.CheckpointManager(tf.train.Checkpoint(every=variables), "run", KEEP).save)


def callback(size):
    model = keras_runs.model(1, WIDTH, size // 2)
    saving = keras_runs.each_epoch("run/{epoch}.keras")
    in_rounds(lambda epoch: keras_runs.run_epochs(
        model, saving, [{"val_loss": 1 / (epoch + 1)}], epoch))


def adoption(size):
    (source,) = training.train("source/model", [0])
    directories.copy_checkpoint(source, "run/model", range(1, size + 1))
    directories.write_state("run/model", range(1, size + 1), None)
    model = training.Model(keep=size)
    model.restore(f"run/model-{size}")
    with model.graph.as_default(), counted():
        model.saver.save(model.session, "run/model", size + 1)


def restores(size, marks=counted):
    (source,) = training.train("source/model", [0])
    for number in range(size):
        directories.copy_checkpoint(source, f"trial{number}/model", [1])
    model = training.Model()
    with marks():
        for number in range(size):
            model.restore(f"trial{number}/model-1")


def save_after_restores(size):
    restores(size, contextlib.nullcontext)
    saver(1)


if __name__ == "__main__":
    job, side, size = sys.argv[1:]
    if side == "stock":
        tfsaverfix.uninstall()
    else:
        tfsaverfix.install(adopt=job == "adoption", keep=KEEP if job == "callback" else None)
    globals()[job](int(size))
