"""`enable` in a virtual environment of Windows Python."""
import os
import shutil
import subprocess
import venv

import tfsaverfix


def python(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(["env\\Scripts\\python.exe", *arguments], env=environment, check=True,
                          text=True,
                          stdin=subprocess.DEVNULL, capture_output=True).stdout.strip()


def test_enable_and_disable():
    venv.create("env")
    shutil.copytree(os.path.dirname(tfsaverfix.__file__), "env/Lib/site-packages/tfsaverfix")
    ask = "-I", "-c", "import sys; print('tfsaverfix' in sys.modules)"
    written = python("-m", "tfsaverfix", "enable")
    assert os.path.samefile(os.path.dirname(written), "env/Lib/site-packages")
    assert python(*ask) == "True"
    python("-m", "tfsaverfix", "disable")
    assert python(*ask) == "False"
