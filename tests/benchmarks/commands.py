"""`ls` beside `ls -l` and `prune` beside `find -delete`, measured in one run.

    python tests/benchmarks/commands.py
"""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(path) for path in list(Path(__file__).resolve().parents)[1:3]]
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import disk  # noqa: E402
import training  # noqa: E402

ROUNDS = 3
COMMAND = """
import re, sys, time
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read()).group(1))
start = time.perf_counter()
import tensorflow
from tfsaverfix._cli import main
loaded, base = time.perf_counter(), peak()
assert main(sys.argv[1:]) == 0
print(loaded - start, time.perf_counter() - loaded, (peak() - base) / 1024)
"""


def overflow(directory, count):
    """Copies of one real checkpoint, of which the state file lists the last."""
    training.train(directory + "/model", [count])
    files = {name.split(".", 1)[1]: data for name, data in disk.snapshot(directory).items()
             if name != "checkpoint"}
    for step in range(1, count):
        for end, data in files.items():
            with open(f"{directory}/model-{step}.{end}", "wb") as handle:
                handle.write(data)
    os.sync()


def ours(*arguments):
    """TensorFlow's import and the rest in seconds, and the MiB above TensorFlow's own."""
    result = disk.run(sys.executable, "-c", COMMAND, *arguments, env={"PYTHONPATH": sys.path[1]})
    assert result.returncode == 0, result.stderr
    return [float(word) for word in result.stdout.splitlines()[-1].split()]


def theirs(*command):
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return [time.perf_counter() - start]


def measure(count):
    with tempfile.TemporaryDirectory() as folder:
        one, twin = folder + "/a", folder + "/b"
        overflow(one, count)
        overflow(twin, count)
        for options in ([], ["--json"]):
            rounds = [ours("ls", one, *options) + theirs("ls", "-l", twin) for _ in range(ROUNDS)]
            yield " ".join(["ls"] + options), map(statistics.median, zip(*rounds))
        yield "prune", (ours("prune", one, "--keep", "5", "--yes")
                        + theirs("find", twin, "-name", "model-*", "-delete"))


def main():
    print("TensorFlow", training.tf.__version__)
    smaller = {}
    for count in (10000, 100000):
        for name, (loading, seconds, memory, yardstick) in measure(count):
            growth = f", {seconds / smaller[name]:.1f}x a tenth as many" if name in smaller else ""
            smaller[name] = seconds
            print(f"{name}, {count:,} checkpoints: {seconds / yardstick:.2f}x ({seconds:.2f} s "
                  f"against {yardstick:.2f} s){growth}, {memory:.0f} MiB; "
                  f"TensorFlow's import {loading:.1f} s", flush=True)


if __name__ == "__main__":
    main()
