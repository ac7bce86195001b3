"""Saves of 50 MB in 400 tensors, which are sampled for NaN. Needs TensorFlow 2.15 or later."""
import itertools
import os

import timing

# isort: split
import keras_files

import keras_runs
import tfsaverfix
from training import tf

TENSORS, WIDTH = 400, 250
ROUNDS = 20


def compare(label, scaled, saver_in):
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

    timing.report(label + ", against stock", *timing.in_turns(
        scaled(ROUNDS), side(lambda: tfsaverfix.install(keep=3), "patched"),
        side(tfsaverfix.uninstall, "stock")))


def manager(scaled):
    variables = [tf.Variable(tf.random.normal([WIDTH, WIDTH // 2])) for _ in range(TENSORS)]
    compare("a manager's save", scaled, lambda directory: tf.train.CheckpointManager(
        tf.train.Checkpoint(variables=variables), directory, 3).save)


def callback(scaled):
    model = keras_runs.model(1, WIDTH, TENSORS // 2)

    def saver_in(directory):
        saving = keras_runs.each_epoch(os.path.join(directory, "keras", "{epoch}.keras"))
        return lambda epoch: keras_runs.run_epochs(model, saving, [{"val_loss": 1 / (epoch + 1)}],
                                                   epoch)

    compare("a .keras save with keep=3", scaled, saver_in)


if __name__ == "__main__":
    timing.main(__doc__, manager, callback)
