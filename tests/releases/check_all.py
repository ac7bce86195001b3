"""Runs `tfsaverfix check` on each minor release of TensorFlow, and prints a line for each.

    python tests/releases/check_all.py FOLDER [MINOR...]

The environments are built in FOLDER, which then takes about 30 GB, and are used again.
"""
import argparse
import os
import subprocess
import sys
from pathlib import Path

import environments

ROOT = Path(__file__).resolve().parents[2]


def check(minor, folder):
    try:
        python = environments.python_for(minor, folder)
    except subprocess.CalledProcessError as error:
        print(f"{minor}: does not install\n{error.stdout[-1000:]}", flush=True)
        return False
    result = subprocess.run(
        [str(python), "-m", "tfsaverfix", "check"], env=dict(os.environ, PYTHONPATH=str(ROOT)),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, universal_newlines=True)
    lines = result.stdout.splitlines()
    print(result.stdout if result.returncode else f"{lines[0]}. {lines[-1]}", flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("minors", nargs="*", default=list(environments.RELEASES))
    args = parser.parse_args()
    failed = [minor for minor in args.minors if not check(minor, args.folder)]
    return f"Failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
