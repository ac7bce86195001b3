"""Saves of 50 MB in 400 tensors, which are sampled for NaN. Needs TensorFlow 2.15 or later."""
import itertools
import os
import tempfile

import timing

# isort: split
import keras_files

import keras_runs
import tfsaverfix
from training import tf

TENSORS, WIDTH = 400, 250
ROUNDS = 20


def compare(label, scaled, saver_in, **settings):
    def side(switch, directory):
        switch()
        save, steps = saver_in(directory), itertools.count()

        def turn():
            switch()
            keras_files.write_back()
            return [timing.seconds(save, next(steps))]

        for _ in range(4):  # It has to be past its limit.
            turn()
        return turn

    folder = tempfile.mkdtemp(dir=".")
    timing.report(label + ", against stock", *timing.in_turns(
        scaled(ROUNDS), side(lambda: tfsaverfix.install(**settings), folder + "/patched"),
        side(tfsaverfix.uninstall, folder + "/stock")))


def manager(scaled):
    variables = [tf.Variable(tf.random.normal([WIDTH, WIDTH // 2])) for _ in range(TENSORS)]
    compare("a manager's save", scaled, lambda directory: tf.train.CheckpointManager(
        tf.train.Checkpoint(variables=variables), directory, 3).save, keep=3)


def compare_callbacks(label, scaled, name, **settings):
    model = keras_runs.model(1, WIDTH, TENSORS // 2)

    def saver_in(directory):
        saving = keras_runs.each_epoch(os.path.join(directory, name))
        return lambda epoch: keras_runs.run_epochs(model, saving, [{"val_loss": 1 / (epoch + 1)}],
                                                   epoch)

    compare(label, scaled, saver_in, **settings)


def callback(scaled):
    compare_callbacks("a .keras save with keep=3", scaled, "{epoch}.keras", keep=3)


def plain_callback(scaled):
    for where, name in [("to new names", "{epoch}.keras"), ("over a file", "last.keras")]:
        compare_callbacks(f"a .keras save {where} with the plain import", scaled, name)


if __name__ == "__main__":
    timing.main(__doc__, manager, callback, plain_callback)
