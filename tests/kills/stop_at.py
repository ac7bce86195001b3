"""Builds stop_at.c, and runs a script with it."""
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().with_suffix(".c")


def run_again(script, is_stock, wrapper=()):
    """Adds `--inside FOLDER`, a temporary one, to the command line. Returns the exit status."""
    with tempfile.TemporaryDirectory() as folder:
        folder = os.path.realpath(folder)
        library = os.path.join(folder, "stop_at.so")
        subprocess.check_call(["cc", "-shared", "-fPIC", "-o", library, str(SOURCE), "-ldl"])
        environment = dict(os.environ, LD_PRELOAD=library, TF_CPP_MIN_LOG_LEVEL="3")
        if is_stock:
            environment["TFSAVERFIX_DISABLE"] = "1"
        return subprocess.call([*wrapper, sys.executable, os.path.abspath(script),
                                "--inside", folder, *sys.argv[1:]], env=environment)
