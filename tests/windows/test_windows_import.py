"""Saving, finding and restoring with the import."""
import os
import shutil

import pytest
import tensorflow as tf
from windows_jobs import SPELLINGS, held_open, job, stems, train, v1

import tfsaverfix
from tfsaverfix._files import storage

every_spelling = pytest.mark.parametrize("spell", SPELLINGS.values(), ids=list(SPELLINGS))
every_name = pytest.mark.parametrize("name", ["run", "lr[0.1]", "a b;é日"])


@pytest.fixture(autouse=True)
def without_symbolic_links(monkeypatch):
    monkeypatch.delattr(os, "symlink")


@pytest.fixture
def stock():
    tfsaverfix.uninstall()
    yield
    tfsaverfix.install()


@pytest.mark.parametrize("prefix", ["run//model", "run\\\\model"])
def test_stock_leaks_with_a_doubled_slash(stock, prefix):
    os.mkdir("run")
    train(prefix, [1, 2, 3])
    assert stems("run") == ["model-1", "model-2", "model-3"]


@every_spelling
@every_name
def test_a_saver_keeps_its_limit_and_resumes(spell, name, warnings):
    os.mkdir(name)
    folder = spell(os.path.abspath(name))
    train(folder + "/model", [1, 2, 3])
    assert stems(name) == ["model-2", "model-3"]
    assert train(folder + "\\model", [4], resume=folder) == 3
    assert stems(name) == ["model-3", "model-4"]
    assert not warnings()


@every_spelling
@every_name
def test_a_manager_keeps_its_limit_and_resumes(spell, name, warnings):
    os.mkdir(name)
    for start in (0, 3):
        value = tf.Variable(0)
        checkpoint = tf.train.Checkpoint(value=value)
        manager = tf.train.CheckpointManager(checkpoint, spell(os.path.abspath(name)), 2)
        manager.restore_or_initialize()
        assert value.numpy() == start
        for _ in range(3):
            value.assign_add(1)
            manager.save()
    assert stems(name) == ["ckpt-5", "ckpt-6"]
    assert not warnings()


def test_brackets_are_plain_characters():
    for folder in ("fold1", "fold[1]"):
        os.mkdir(folder)
        train(folder + "\\m[a]", [1, 2, 3])
        assert tf.train.load_variable(folder, "value") == 3
        assert len(tf.io.gfile.glob(folder + "\\*.index")) == 2
    assert stems("fold1") == stems("fold[1]") == ["m[a]-2", "m[a]-3"]


def test_names_that_differ_in_case_are_one_checkpoint(warnings):
    os.mkdir("run")
    with job(keep=1) as (saver, session, value):
        for number, prefix in enumerate(["run\\model", "RUN/Model", "Run\\MODEL"], 1):
            value.load(number, session)
            saver.save(session, prefix)
            assert sorted(map(str.lower, os.listdir("run"))) == [
                "checkpoint", "model.data-00000-of-00001", "model.index", "model.meta"]
            assert saver.last_checkpoints == [prefix]
            state = tf.train.get_checkpoint_state("run")
            assert list(state.all_model_checkpoint_paths) == [state.model_checkpoint_path]
            assert tf.train.load_variable("run", "value") == number
    assert not warnings()


def test_a_sharded_v1_prefix_with_its_question_marks():
    options = {"sharded": True, "write_version": v1.train.SaverDef.V1}
    os.mkdir("run")
    train("run\\model", [1, 2, 3], **options)
    assert train("run\\model", [4], resume="run", **options) == 3
    assert tfsaverfix.latest_checkpoint("run") == "run\\model-4-?????-of-00001"
    assert not [name for name in os.listdir("run") if name.startswith(("model-1", "model-2"))]


def test_a_name_that_windows_forbids_is_only_missing():
    assert tf.train.latest_checkpoint("a*b") is None
    assert tfsaverfix.latest_checkpoint("a*b") is None
    assert not v1.train.checkpoint_exists("a|b\\model")


def test_a_copy_leaves_the_original_alone():
    os.mkdir("original")
    train(os.path.abspath("original\\model"), [1, 2])
    shutil.copytree("original", "copy")
    assert train("copy\\model", [3, 4], resume="copy") == 2
    assert (stems("original"), stems("copy")) == (["model-1", "model-2"], ["model-3", "model-4"])


def test_a_state_file_from_linux():
    train(".\\model", [1])
    with open("checkpoint", "w") as file:
        file.write('model_checkpoint_path: "/home/me/run/model-1"\n')
    assert train(".\\model", [], resume=".") == 1


def test_a_damaged_latest_gives_way():
    train(".\\model", [1, 2])
    os.truncate("model-2.data-00000-of-00001", 2)
    assert train(".\\model", [], resume=".") == 1


def test_a_pin_in_another_spelling_holds():
    with job(keep=1) as (saver, session, _):
        saver.save(session, ".\\model", 1)
        tfsaverfix.pin(SPELLINGS["UNC"](os.path.abspath("MODEL-1")))
        for step in (2, 3):
            saver.save(session, ".\\model", step)
    assert os.path.exists("model-1.index") and not os.path.exists("model-2.index")


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001", "meta"])
def test_a_file_held_open_gives_one_warning_and_goes_later(suffix, warnings):
    with job(keep=1) as (saver, session, _):
        saver.save(session, ".\\model", 1)
        with held_open("model-1." + suffix):
            for step in (2, 3, 4):
                saver.save(session, ".\\model", step)
            assert stems(".") == ["model-1", "model-4"]
        saver.save(session, ".\\model", 5)
    assert stems(".") == ["model-5"]
    (warning,) = warnings()
    assert "model-1." + suffix in warning


def test_a_survivor_that_cannot_be_synced_gives_way_to_another(warnings):
    with job(keep=2) as (saver, session, _):
        for step in (1, 2):
            saver.save(session, ".\\model", step)
        with held_open("model-2.index", lets_others_write=False):
            saver.save(session, ".\\model", 3)
    assert stems(".") == ["model-2", "model-3"]
    assert not warnings()


def test_our_reading_does_not_stop_a_deletion():
    train(".\\model", [1])
    with storage.reading("model-1.index") as read:
        os.remove("model-1.index")
        assert read(0, 2) == b"\0\0"
    assert not os.path.exists("model-1.index")


def test_a_save_waits_for_a_scanner_that_holds_the_state_file():
    with job(keep=1) as (saver, session, _):
        saver.save(session, ".\\model", 1)
        with held_open("checkpoint", seconds=0.5):
            saver.save(session, ".\\model", 2)
    assert stems(".") == ["model-2"] and tf.train.latest_checkpoint(".").endswith("model-2")


def test_a_state_file_held_open_fails_a_save_as_on_stock(stock):
    with job(keep=1) as (saver, session, _):
        saver.save(session, ".\\model", 1)
        for prepare in (tfsaverfix.uninstall, tfsaverfix.install):
            prepare()
            with held_open("checkpoint"), pytest.raises(tf.errors.OpError):
                saver.save(session, ".\\model", 2)
            saver.restore(session, tf.train.latest_checkpoint("."))
