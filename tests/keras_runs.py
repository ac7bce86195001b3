"""Small real Keras models, from whichever Keras `tf.keras` is."""
import os

import numpy
import pytest

from training import VERSION, since, tf

_MAJOR = None if VERSION < (2, 15) else 3 if hasattr(tf.keras, "ops") else 2
needs_keras = since(2, 15)
needs_keras_2, needs_keras_3 = (
    pytest.mark.skipif(_MAJOR != major, reason=f"it needs Keras {major}") for major in (2, 3))
SUFFIXES = [".weights.h5", ".keras", ".h5"]


def model(value=0, width=1):
    """Each weight holds the value."""
    made = tf.keras.Sequential([tf.keras.Input((width,)), tf.keras.layers.Dense(width)])
    made.compile("sgd", tf.keras.losses.MeanSquaredError())
    made.set_weights([numpy.full_like(one, value) for one in made.get_weights()])
    return made


def save(made, path):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    (made.save_weights if str(path).endswith(".weights.h5") else made.save)(path)


def value_in(path, width=1):
    made = model(-1, width)
    made.load_weights(path)
    return made.get_weights()[0].max()


def run_epochs(made, callback, logs, first=0):
    """Calls the callback as `fit` would, with these logs. Much quicker than training."""
    callback.set_model(made)
    for epoch, one in enumerate(logs, first):
        callback.on_epoch_begin(epoch)
        callback.on_epoch_end(epoch, one)


def each_epoch(template, **options):
    options.setdefault("save_weights_only", template.endswith(".weights.h5"))
    return tf.keras.callbacks.ModelCheckpoint(template, **options)
