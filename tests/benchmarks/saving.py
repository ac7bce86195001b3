"""The import's cost beside stock TensorFlow, measured in one run.

    python tests/benchmarks/saving.py
"""
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

sys.path[:0] = [str(path) for path in list(Path(__file__).resolve().parents)[1:3]]
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import tfsaverfix  # noqa: E402
import training  # noqa: E402

ROUNDS = 40


def medians(cases, calls=10):
    """Seconds for each call. The cases take turns, so that a noisy moment hits them all."""
    times = [[] for _ in cases]
    for _ in range(ROUNDS):
        for (switch, call), samples in zip(cases, times):
            switch()
            for _ in range(calls):
                start = time.perf_counter()
                call()
                samples.append(time.perf_counter() - start)
    return [statistics.median(samples) for samples in times]


def saving_to(directory, kind):
    steps = iter(range(10 ** 9))
    os.makedirs(directory, exist_ok=True)
    if kind == "Saver":
        model = training.Model(keep=5)
        return lambda: model.save(directory + "/model", next(steps))
    with training.eager():
        run = training.Managed(directory, keep=5)

    def save():
        with training.eager():
            run.save(next(steps))
    return save


def compare(label, ours, theirs):
    print(f"{label}: {ours / theirs:.2f}x ({ours * 1e3:.2f} ms against {theirs * 1e3:.2f} ms)",
          flush=True)


def saves(kind):
    on, off = tfsaverfix.install, tfsaverfix.uninstall
    stock, empty, crowded = medians([(off, saving_to("stock" + kind, kind)),
                                     (on, saving_to("empty" + kind, kind)),
                                     (on, saving_to("crowded", kind))])
    compare(f"{kind} save, empty directory, against stock", empty, stock)
    compare(f"{kind} save, 100,000 files, against empty", crowded, empty)
    compare("latest_checkpoint, 100,000 files, against empty", *medians([
        (on, lambda: training.tf.train.latest_checkpoint("crowded")),
        (on, lambda: training.tf.train.latest_checkpoint("empty" + kind))]))
    os.remove("crowded/checkpoint")


def imports():
    def seconds(module):
        code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
        return float(subprocess.check_output([sys.executable, "-c", code], cwd=sys.path[1]))

    pairs = [(seconds("tfsaverfix"), seconds("wrapt")) for _ in range(ROUNDS)]
    compare("import tfsaverfix, against import wrapt", *map(statistics.median, zip(*pairs)))


def memory(label, switch):
    switch()
    save = saving_to(label, "Saver")
    tracemalloc.start()
    sizes = []
    for count in (500, 10000):
        for _ in range(count):
            save()
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    print(f"Python heap growth over 10,000 saves, {label}: {(sizes[1] - sizes[0]) / 1024:.0f} KiB")


def main():
    print("TensorFlow", training.tf.__version__)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.mkdir("crowded")
        for number in range(100000):
            open(f"crowded/sample{number}.png", "w").close()
        saves("Saver")
        saves("CheckpointManager")
        imports()
        memory("stock", tfsaverfix.uninstall)
        memory("patched", tfsaverfix.install)


if __name__ == "__main__":
    main()
