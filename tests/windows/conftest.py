"""These tests need Windows Python. The script `run` beside them supplies it, under Wine."""
import os

import pytest

if os.name != "nt":
    collect_ignore_glob = ["*.py"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def warnings(caplog):
    return lambda: [one.getMessage() for one in caplog.records if one.name == "tfsaverfix"]


@pytest.fixture
def command(capfd):
    """Runs a command in this process, since Wine starts one slowly. Gives status and output."""
    from tfsaverfix._cli import main

    def run(*arguments):
        capfd.readouterr()
        status = main(list(arguments))
        return status, "".join(capfd.readouterr())

    return run
