"""Installs into a new environment without TensorFlow, from a wheel and from a git URL."""
import sys
from pathlib import Path

import pytest

import disk
import sources

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).resolve().parent.parent


def succeed(*command):
    result = disk.run(*command, env={"PYTHONPATH": ""})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_command(origin):
    succeed(sys.executable, "-m", "venv", "env")
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        succeed("env/bin/pip", "wheel", "--no-deps", "--wheel-dir", "dist", requirement)
        (requirement,) = Path("dist").iterdir()
    succeed("env/bin/pip", "install", requirement)
    assert "Applied" in succeed("env/bin/tfsaverfix", "patch", "apply", sources.tree("tf"))
    assert succeed("env/bin/tfsaverfix", "run", "--", "env/bin/python", "-c",
                   "import sys; print('tfsaverfix' in sys.modules)") == "True\n"
    assert "No checkpoints" in succeed("env/bin/tfsaverfix", "ls", ".")
    for command in (["check"], ["ls", "ram://run"]):
        result = disk.run("env/bin/tfsaverfix", *command, env={"PYTHONPATH": ""})
        assert result.returncode == 2 and "TensorFlow is not installed" in result.stderr
    assert succeed("env/bin/tfsaverfix", "--version").split()[1] in succeed("env/bin/pip", "show",
                                                                            "tfsaverfix")
    is_imported = "env/bin/python", "-I", "-c", "import sys; print('tfsaverfix' in sys.modules)"
    assert succeed(*is_imported) == "False\n"
    succeed("env/bin/tfsaverfix", "enable")
    assert succeed(*is_imported) == "True\n"
    succeed("env/bin/pip", "uninstall", "--yes", "tfsaverfix")
    assert disk.run(*is_imported).stderr == "" and succeed(*is_imported) == "False\n"
