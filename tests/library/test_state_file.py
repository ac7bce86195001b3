"""State files as people and crashes leave them."""
import os
import shutil

import pytest

import disk
import tfsaverfix
from training import Model, latest_step, manage, monitor, since, stock, stock_raises, tf, train

CLEAN = 'model_checkpoint_path: "model-1"\nall_model_checkpoint_paths: "model-1"\n'


@pytest.mark.parametrize("text", [
    "\ufeff" + CLEAN,
    "\ufeff\r\n" + CLEAN.replace("\n", "  \r\n\r\n"),
    pytest.param(CLEAN.replace("\n", " \t\r\n").rstrip(), marks=pytest.mark.not_compared),
], ids=["mark", "notepad", "spaces"])
def test_an_edited_state_file_reads_like_a_clean_one(text, messages):
    train("run/model", [1, 2])
    disk.write("run/checkpoint", text)
    assert latest_step("run") == 1
    assert messages == []


def outcome():
    try:
        return tf.train.get_checkpoint_state("run")
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"), (b"model_checkpoint_path = 3", "1:"), (CLEAN.encode("utf-16"), "not UTF-8"),
    (b'all_model_checkpoint_paths: "model-1"', "no latest"),
], ids=["empty", "garbled", "utf-16", "no-latest"])
@stock_raises(ValueError)
def test_an_unreadable_one_keeps_stocks_result_and_says_why(content, cause, messages):
    disk.write("run/checkpoint", content)
    with stock():
        expected = outcome()
    assert outcome() == expected
    (message,) = messages
    assert "run/checkpoint" in message and cause in message and "tfsaverfix repair run" in message


@pytest.mark.not_compared
def test_a_huge_one_is_not_read(messages):
    disk.write("run/checkpoint", CLEAN)
    os.truncate("run/checkpoint", 50 << 30)
    assert tf.train.latest_checkpoint("run") is None
    assert "larger than 64 MiB" in messages[0]


@pytest.mark.parametrize("damage", [
    lambda: disk.remove("run", "model-3.index"),
    lambda: disk.remove("run", "model-3.data*"),
    lambda: disk.remove("run", "model-3.*"),
    lambda: os.truncate("run/model-3.index", 20),
    lambda: os.truncate("run/model-3.data-00000-of-00001", 0),
], ids=["index", "shard", "all", "torn", "empty"])
@stock_raises(AssertionError, tf.errors.NotFoundError, tf.errors.DataLossError,
              tf.errors.OutOfRangeError)
def test_a_damaged_newest_gives_way(damage, messages):
    train("run/model", [1, 2, 3])
    damage()
    assert latest_step("run") == 2
    assert "model-3" in messages[0] and "model-2" in messages[0]
    assert Model().recover("run") == 2


@since(1, 12)
@stock_raises(AssertionError, tf.errors.OpError)
def test_a_damaged_newest_gives_way_for_managers_and_monitored_training():
    manage("a", [1, 2, 3])
    disk.remove("a", "ckpt-3.data*")
    assert manage("a", []) == 2
    monitor("b", 3)
    disk.remove("b", "model.ckpt-3.index")
    monitor("b", 2)
    assert disk.steps("b", "model.ckpt") == [2, 3, 4]


@pytest.mark.unchanged
@pytest.mark.parametrize("name, step", [("model-1", 1), ("model-99", None)])
def test_a_name_typed_by_hand_stands(name, step):
    train("run/model", [1, 2, 3])
    disk.write("run/checkpoint",
               disk.snapshot("run")["checkpoint"].replace(b"model-3", name.encode(), 1))
    assert latest_step("run") == step


@pytest.mark.unchanged
def test_a_name_mistyped_on_both_lines_is_not_replaced():
    train("run/model", [1, 2, 3])
    disk.write("run/checkpoint", disk.snapshot("run")["checkpoint"].replace(b"model-3", b"modle-1"))
    assert latest_step("run") is None


@pytest.mark.in_patches
@pytest.mark.not_compared
@pytest.mark.parametrize("typed, meant", [("other", "{}/other"), ("original", "copy")])
def test_a_typed_path_stands_unless_it_is_as_stale_as_the_list(typed, meant, scratch):
    train("other/model", [1])
    train(f"{scratch}/original/model", [1, 2])
    shutil.copytree("original", "copy")
    disk.write("copy/checkpoint", disk.snapshot("copy")["checkpoint"].replace(
        b"original/model-2", typed.encode() + b"/model-1", 1))
    assert tf.train.latest_checkpoint("copy") == meant.format(scratch) + "/model-1"


@pytest.mark.in_patches
@pytest.mark.not_compared
def test_an_entry_of_a_saver_with_two_directories_is_not_taken_for_a_copy(scratch):
    os.mkdir("last")
    os.mkdir("best")
    model = Model(keep=2, keep_checkpoint_every_n_hours=1e-9)
    for folder, step in [("last", 2), ("best", 2), ("last", 3)]:
        model.save(f"{scratch}/{folder}/model", step)
    model = Model(keep=2)
    model.recover("last")
    model.save("last/model", 4)
    assert (disk.steps("last"), disk.steps("best")) == ([2, 3, 4], [2])


@pytest.mark.not_compared
def test_get_all_checkpoints(messages):
    assert tfsaverfix.get_all_checkpoints("lr[1]") is None
    train("lr[1]/model", [1, 2, 3])
    disk.remove("lr[1]", "model-2.*")
    os.rename("lr[1]/checkpoint", "lr[1]/mine")
    assert tfsaverfix.get_all_checkpoints("lr[1]", "mine") == ["lr[1]/model-1", "lr[1]/model-3"]
    assert [one for one in messages if "looks like a pattern" not in one] == [
        "tfsaverfix: the listed checkpoint lr[1]/model-2 is missing"]
