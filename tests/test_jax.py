"""The Keras fix on JAX, in an environment without TensorFlow."""
import os
import sys
from pathlib import Path

import pytest

import disk

pytestmark = pytest.mark.packaging
JOB = """
import importlib.util, os, tfsaverfix, keras, numpy
assert not importlib.util.find_spec("tensorflow") and tfsaverfix.status()["keras"].applied
latest = tfsaverfix.latest_checkpoint("run")
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("adam", "mse")
model, done = (keras.models.load_model(latest), 3) if latest else (model, 0)
data = numpy.ones((2, 1))
saving = keras.callbacks.ModelCheckpoint("run/{epoch}-{loss:.6f}.keras", monitor="loss")
model.fit(data, data, initial_epoch=done, epochs=done + 3, verbose=0, callbacks=[saving])
"""


def test_a_job_holds_its_limit_over_a_restart():
    def succeed(*command, **variables):
        result = disk.run(*command, env=dict(variables, PYTHONPATH=""))
        assert result.returncode == 0, result.stdout + result.stderr

    succeed(sys.executable, "-m", "venv", "env")
    succeed("env/bin/pip", "install", "--no-compile", "keras", "jax", "scipy",
            f"git+{Path(__file__).resolve().parents[1].as_uri()}")
    for _ in range(2):
        succeed("env/bin/python", "-c", JOB, KERAS_BACKEND="jax", TFSAVERFIX_KEEP="2",
                TFSAVERFIX_ADOPT="1")
    names = sorted(os.listdir("run"))
    assert [name[0] for name in names[-2:]] == ["5", "6"] and len(names) <= 3
