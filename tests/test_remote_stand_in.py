"""A stand-in for S3 and HDFS: ram://, with the wrong answers that their clients can give."""
import importlib
import os

import pytest

import disk
from tfsaverfix._cli import main
from training import Model, file_io, latest_step, since, tf, v1


@pytest.fixture
def run(scratch):
    directory = f"ram://{scratch.name}/run"
    v1.gfile.MakeDirs(directory)
    return directory


def indexes(directory):
    return sorted(name for name in v1.gfile.ListDirectory(directory) if name.endswith(".index"))


@since(2, 15)
@pytest.mark.parametrize("name", ["model-4.index", "model-4.data-00000-of-00001", "checkpoint"])
@pytest.mark.parametrize("failing_call", range(1, 5))
def test_one_failed_stat_costs_no_checkpoint(name, failing_call, run, monkeypatch):
    model, stat, calls = Model(keep=None), file_io.stat, []
    for step in (1, 2, 3, 4, 5):
        model.save(run + "/model", step)
    v1.train.update_checkpoint_state(run, run + "/model-1")

    def stand_in(path):
        calls.extend([path] if path.endswith("/" + name) else [])
        if path.endswith("/" + name) and len(calls) == failing_call:
            raise tf.errors.NotFoundError(None, None, "as S3 says of any failed request")
        return stat(path)

    monkeypatch.setattr(file_io, "stat", stand_in)
    main(["prune", run, "--keep", "2", "--yes"])
    assert {"model-1.index", "model-4.index", "model-5.index"} <= set(indexes(run))


@since(2, 15)
def test_a_failed_stat_does_not_send_a_job_back_in_time(run, monkeypatch):
    model, stat = Model(), file_io.stat
    for step in (1, 2):
        model.save(run + "/model", step)
    monkeypatch.setattr(file_io, "stat", lambda path: stat(path.replace("-2.data", "-9.data")))
    assert latest_step(run) == 2


@since(2, 15)
def test_deleting_a_meta_graph_that_was_never_written_is_no_failure(run, monkeypatch, messages):
    delete = file_io.delete_file

    def stand_in(path):
        if not file_io.file_exists(path):
            raise tf.errors.UnknownError(None, None, "as HDFS says of a missing file")
        delete(path)

    monkeypatch.setattr(file_io, "delete_file", stand_in)
    model = Model(keep=1)
    for step in range(3):
        model.save(run + "/model", step, write_meta_graph=False)
    assert indexes(run) == ["model-2.index"] and messages == []


def test_this_tensorflow_can_read_part_of_a_file():
    """The oldest releases have no ram://, so their reader is tried on a local file."""
    disk.write("file", b"\x00\xff" * 8 + b"end")
    with importlib.import_module("tfsaverfix._files.remote").reading("file") as read:
        assert (read(0, 2), read(16, 3)) == (b"\x00\xff", b"end")


def test_a_scheme_that_tensorflow_lacks_is_named(capfd):
    assert main(["ls", "nosuch://" + os.getcwd()]) == 2
    assert "no file system for nosuch://" in capfd.readouterr().err
