"""Kills a `fit` with BackupAndRestore until it ends, and compares its files with an unkilled one's.

    python tests/kills/kill_resumed_jobs.py --kills 200

The job knows nothing of tfsaverfix, which runs with keep=3 and adoption. It needs TensorFlow 2.15
or later. As in kill_keras.py, each job is a forked child, and this process runs no op.
"""
import argparse
import faulthandler
import gc
import io
import os
import random
import select
import signal
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

import h5py
from kill_keras import callbacks, counting_model, disk, keras_runs, tf, tfsaverfix

TEMPLATES = ["cp-{epoch}.keras", "{epoch}-{val_loss}.weights.h5", "best.keras"]
# The best comes early, so it has to outlast most restarts, and later epochs come close to it.
LOSSES = [0.9, 0.7, 0.8, 0.5, 0.25, 0.6, 0.26, 0.4, 0.75, 0.3, 0.55, 0.45]
WIDTH = 200
LATEST_KILL = 0.4  # As a share of the time that an uninterrupted job trains for.


def job(template, folder, announce_start):
    model = counting_model(WIDTH)

    def end_epoch(epoch, logs):
        # Keras backs up the weights before the epoch's number, so counted steps could run ahead.
        model.set_weights([weights * 0 + epoch + 1 for weights in model.get_weights()])
        logs["val_loss"] = LOSSES[epoch]

    ones = tf.ones([1, WIDTH])
    model.fit(tf.data.Dataset.from_tensors((ones, ones)).repeat(), steps_per_epoch=1, shuffle=False,
              epochs=len(LOSSES), verbose=0, callbacks=[
                  callbacks.LambdaCallback(on_epoch_end=end_epoch),
                  keras_runs.each_epoch(f"{folder}/run/{template}", mode="min",
                                        save_best_only="{" not in template),
                  callbacks.BackupAndRestore(f"{folder}/backup"),
                  callbacks.LambdaCallback(on_train_begin=announce_start)])


def run(template, folder, kill_after=None):
    """Returns for how many seconds the job trained, or None if it was killed before its end."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            gc.disable()  # A collection would copy most of the parent's memory.
            faulthandler.dump_traceback_later(120, exit=True)  # This ends a job that hangs.
            job(template, folder, lambda logs: os.write(writer, b"."))
            os.write(writer, b".")
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writer)
    os.read(reader, 1)
    start = time.monotonic()
    if not select.select([reader], [], [], kill_after)[0]:
        os.kill(child, signal.SIGKILL)
    seconds = time.monotonic() - start
    status = os.waitpid(child, 0)[1]
    os.close(reader)
    assert status in (0, signal.SIGKILL), f"the {template} job failed with wait status {status}"
    return None if status else seconds


def epochs_in(path):
    """The values of the file's weights. They are read without Keras, which would run ops."""
    values = set()

    def collect(name, entry):
        if isinstance(entry, h5py.Dataset) and "optimizer" not in name and entry.shape:
            values.update((float(entry[()].min()), float(entry[()].max())))

    try:
        data = path.read_bytes()
        if path.suffix == ".keras":
            data = zipfile.ZipFile(io.BytesIO(data)).read("model.weights.h5")
        with h5py.File(io.BytesIO(data), "r") as file:
            file.visititems(collect)
    except (OSError, KeyError, zipfile.BadZipFile):
        return "unreadable"
    return sorted(values)


def contents(folder):
    return {path.name: epochs_in(path) for path in sorted(Path(folder, "run").iterdir())}


def due_contents(template):
    """The three newest and the best. Without this, two runs that both leak would agree."""
    best, last = LOSSES.index(min(LOSSES)) + 1, len(LOSSES)
    epochs = [best, last - 2, last - 1, last] if "{" in template else [best]
    return {template.format(epoch=epoch, val_loss=LOSSES[epoch - 1]): [epoch] for epoch in epochs}


def at_random(template, kills, moments):
    """Returns an uninterrupted run's files, and those of each run that was killed."""
    with tempfile.TemporaryDirectory() as folder:
        latest_kill = LATEST_KILL * run(template, folder)
        uninterrupted = contents(folder)
    results = []
    while kills:
        with tempfile.TemporaryDirectory() as folder:
            while run(template, folder, moments.uniform(0, latest_kill) if kills else None) is None:
                kills -= 1
                disk.age(folder)  # So the next save clears what the kill has left.
            results.append(contents(folder))
    return uninterrupted, results


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200, help="for each template")
    parser.add_argument("--templates", nargs="+", choices=TEMPLATES, default=TEMPLATES)
    parser.add_argument("--seed", type=int, default=0, help="for the moments of the kills")
    args = parser.parse_args()
    tfsaverfix.install(keep=3, adopt=True)
    failed = False
    for template in args.templates:
        uninterrupted, results = at_random(template, args.kills, random.Random(args.seed))
        assert uninterrupted == due_contents(template), uninterrupted
        different = [result for result in results if result != uninterrupted]
        print(f"{template}: {args.kills} kills in {len(results)} runs, "
              f"{len(different)} ended with other files", flush=True)
        for result in different[:5]:
            print(f"  {result}, not {uninterrupted}", flush=True)
        failed = failed or bool(different)
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
