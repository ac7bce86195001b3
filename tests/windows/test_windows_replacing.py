"""What the Keras fix does with a file. This TensorFlow's own Keras is too old for the fix."""
import os
from pathlib import Path

import h5py
import pytest
from windows_jobs import held_open

from tfsaverfix._files import replace


def save(value, error=None):
    def write(path):
        with h5py.File(path, "w") as file:
            file["value"] = value
            if error:
                raise error

    replace.with_writer("last.h5", write, lambda: 1 << 20, sync=True)


def saved():
    assert os.listdir(".") == ["last.h5"]
    with h5py.File("last.h5", "r") as file:
        return file["value"][()]


def test_a_file_is_replaced(warnings):
    save(1)
    save(2)
    assert saved() == 2 and not warnings()


def test_a_failed_save_leaves_the_earlier_file():
    save(1)
    with pytest.raises(RuntimeError):
        save(2, RuntimeError("Unknown error"))
    assert saved() == 1


def test_a_brief_reader_is_waited_for():
    save(1)
    with held_open("last.h5", seconds=0.3):
        save(2)
    assert saved() == 2


def test_a_file_that_stays_open_is_left_for_keras_to_overwrite():
    save(1)
    with held_open("last.h5"), pytest.raises(replace.Declined):
        save(2)
    assert saved() == 1


def test_a_read_only_file_is_left_to_keras():
    save(1)
    Path("last.h5").chmod(0o444)
    with pytest.raises(replace.Declined):
        save(2)
    assert saved() == 1
