"""One checkpoint that stays is on the disk before another goes."""
import errno
import os
from pathlib import Path

import pytest

import disk
import tfsaverfix
from disk import DATA
from tfsaverfix._cli import main
from training import Model, latest_step, train

pytestmark = pytest.mark.not_compared


@pytest.fixture
def events(monkeypatch):
    """Each sync and deletion of a data shard, in order."""
    found, fsync, unlink = [], os.fsync, os.unlink

    def note(what, path):
        if path.endswith(DATA):
            found.append(f"{what} {Path(path).name[len('model-'):-len(DATA)]}")

    monkeypatch.setattr(os, "fsync", lambda descriptor: (
        note("sync", os.readlink(f"/proc/self/fd/{descriptor}")), fsync(descriptor)))
    monkeypatch.setattr(os, "unlink", lambda path: (
        note("delete", os.fsdecode(path)), unlink(path)))
    return found


def failing(monkeypatch, code):
    def fsync(descriptor):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("keep, expected", [
    (1, "sync 2, delete 1, sync 3, delete 2"),
    (4, "sync 4, delete 1, delete 2, delete 3, sync 7, delete 4"),
])
def test_one_sync_serves_until_its_checkpoint_is_evicted(keep, expected, events):
    train("run/model", range(1, 2 * keep + 1 + (keep == 1)), keep=keep)
    assert ", ".join(events) == expected


def test_prune_syncs_first(events):
    train("run/model", [1, 2, 3], keep=None)
    assert main(["prune", "run", "--keep", "1", "--yes"]) == 0
    assert events == ["sync 3", "delete 1", "delete 2"]


def test_it_can_be_turned_off(events, monkeypatch):
    monkeypatch.setenv("TFSAVERFIX_DISABLE", "sync")
    tfsaverfix.install()
    train("run/model", [1, 2], keep=1)
    assert events == ["delete 1"] and not tfsaverfix.status()["sync"].applied


def test_a_failed_sync_keeps_the_old_checkpoint_until_another_succeeds(monkeypatch, messages):
    os.mkdir("run")
    model = Model(keep=1)
    model.save("run/model", 1)
    with monkeypatch.context() as patch:
        failing(patch, errno.EIO)
        model.save("run/model", 2)
    assert disk.steps("run") == [1, 2] and latest_step("run") == 2
    assert len(messages) == 1 and "cannot be synced (Input/output error)" in messages[0]
    model.save("run/model", 3)
    assert disk.steps("run") == [3]


def test_after_a_failed_sync_prune_deletes_nothing_and_fails(monkeypatch, capfd):
    train("run/model", [1, 2], keep=None)
    failing(monkeypatch, errno.EIO)
    assert main(["prune", "run", "--keep", "1", "--yes"]) == 1
    assert disk.steps("run") == [1, 2] and "cannot be synced" in capfd.readouterr().err


@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_fsync_does_not_stop_retention(code, monkeypatch, messages):
    failing(monkeypatch, code)
    train("run/model", [1, 2, 3], keep=2)
    assert main(["prune", "run", "--keep", "1", "--yes"]) == 0
    assert disk.steps("run") == [3] and messages == []
