"""What the benchmarks share: their command line, timing in turns, and printing a ratio.

Importing this puts the checkout and the tests' modules on the path, for child processes too.
"""
import argparse
import collections
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(TESTS), str(TESTS.parent)]
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(TESTS), str(TESTS.parent), os.environ.get("PYTHONPATH")]))
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
for variable in ("PYTHONDONTWRITEBYTECODE", *(name for name in os.environ if "TFSAVERFIX" in name)):
    os.environ.pop(variable, None)

Usage = collections.namedtuple("Usage", "seconds mebibytes")


def main(description, *cases):
    """Runs the cases that the command line names, or all, in one temporary directory.

    A case is a function. Its argument, `scaled`, turns a full count into the one to use.
    """
    by_name = {case.__name__.replace("_", "-"): case for case in cases}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", metavar="CASE", nargs="*", help="any of " + ", ".join(by_name))
    parser.add_argument("--scale", type=float, default=1,
                        help="multiplies the sizes and rounds; 0.01 gives a quick trial")
    args = parser.parse_args()
    for name in args.cases:
        if name not in by_name:
            parser.error(f"there is no case {name}; choose from {', '.join(by_name)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, case in by_name.items():
            if name in args.cases or not args.cases:
                case(lambda count: max(1, round(count * args.scale)))


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def process(*command):
    """Runs a command, which must succeed, and returns its time and peak memory.

    Linux starts a child's peak at its parent's size, so the caller should not import TensorFlow.
    """
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, child.returncode, resources = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
        if child.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read().decode(errors='replace')}")
    return Usage(elapsed, resources.ru_maxrss / 1024)


def in_turns(rounds, *sides, summary=statistics.median):
    """The summary for each side, a function that returns some measurements.

    The sides take turns, so that a noisy moment hits them all.
    """
    samples = [[] for _ in sides]
    for _ in range(rounds):
        for side, found in zip(sides, samples):
            found.extend(side())
    return [summary(found) for found in samples]


def report(label, ours, theirs, note=""):
    print(f"{label}: {ours / theirs:.2f}x ({ours * 1e3:,.2f} ms against {theirs * 1e3:,.2f} ms)"
          + note, flush=True)
