"""Imports point one way, and the core needs no TensorFlow."""
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "tfsaverfix"
LAYERS = ["_cli", "_fixes", "_retention", "_checkpoints", "_files"]


def sources(layer):
    return {path.name: path.read_text(encoding="utf-8") for path in (PACKAGE / layer).rglob("*.py")}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    imported = {name for text in sources(layer).values()
                for name in re.findall(r"from \.\.+(\w+)", text)}
    assert not imported.intersection(LAYERS[:LAYERS.index(layer)])


def test_in_the_core_only_remote_files_need_tensorflow():
    assert [name for layer in LAYERS[2:] for name, text in sources(layer).items()
            if re.search(r"^\s*(import|from) tensorflow", text, re.M)] == ["remote.py"]
