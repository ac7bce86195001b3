"""Kills a Keras `fit` at random moments, and checks that the next job resumes with its weights.

    python tests/kills/kill_keras.py --kills 200    # fails unless the job resumes every time
    python tests/kills/kill_keras.py --stock        # counts how often stock Keras cannot

It needs TensorFlow 2.15 or later. Each job is a forked child, so that it starts quickly. This
process runs no op, since a child would lack the threads that TensorFlow then starts.
"""
import argparse
import collections
import faulthandler
import gc
import glob
import logging
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(path) for path in list(Path(__file__).resolve().parents)[1:3]]
os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
import disk  # noqa: E402
import keras_runs  # noqa: E402
import tfsaverfix  # noqa: E402
from training import tf  # noqa: E402

KINDS = ["backup", "one-name", "each-epoch"]
LARGE = "large"  # Its weights are so many that Keras 3 stages them in a file of their own.
LARGE_WIDTH, LARGE_LATEST_KILL = 11600, 3
WIDTH = 1000  # A checkpoint of 4 MB.
LATEST_KILL = 0.08  # In seconds, which is enough for a save and the next epoch.

callbacks = tf.keras.callbacks  # This imports Keras once, for all jobs.
logging.getLogger("tfsaverfix").addHandler(logging.NullHandler())

Progress = collections.namedtuple("Progress", "weights epoch")


class CannotResume(Exception):
    pass


@tf.keras.utils.register_keras_serializable()
def descent(_, output):
    return -tf.reduce_sum(output)


def counting_model(width):
    """Each step of training adds exactly one to every weight."""
    model = tf.keras.Sequential([
        tf.keras.Input((width,)), tf.keras.layers.Dense(width, kernel_initializer="zeros")])
    model.compile(tf.keras.optimizers.SGD(1.0), descent,
                  run_eagerly=True)
    return model


def value_of(model):
    values = {float(value) for one in model.get_weights() for value in (one.min(), one.max())}
    assert len(values) == 1, f"the weights are a mixture, with {sorted(values)}"
    return int(values.pop())


def by_epoch(directory):
    return sorted(glob.glob(directory + "/cp-*.weights.h5"))


def resume(kind, directory, model, stock):
    """Resumes as a program would. Returns the callback that saves, and the epoch to start at."""
    if kind == "backup":
        return callbacks.BackupAndRestore(directory), 0
    if kind == LARGE:
        template = directory + "/last.keras"
        latest = template if stock and os.path.exists(template) else (
            None if stock else tfsaverfix.latest_checkpoint(directory))
    elif kind == "one-name":
        template = directory + "/last.weights.h5"
        latest = template if os.path.exists(template) else None
    else:
        template = directory + "/cp-{epoch:06d}.weights.h5"
        latest = (max(by_epoch(directory), default=None) if stock
                  else tfsaverfix.latest_checkpoint(directory))
    if latest:
        model.load_weights(latest)
    epoch = value_of(model)
    assert latest in (None, template.format(epoch=epoch)), f"{latest} holds epoch {epoch}"
    return keras_runs.each_epoch(template), epoch


def job(kind, directory, stock, report):
    """Trains for ever. Reports where it resumed, just before its first save, then each epoch."""
    width = LARGE_WIDTH if kind == LARGE else WIDTH
    model = counting_model(width)
    saver, first = resume(kind, directory, model, stock)
    resumed = []

    def at_start(epoch, logs):
        if not resumed:
            resumed.append(Progress(value_of(model), epoch))

    def before_saving(epoch, logs):
        if epoch == resumed[0].epoch:
            assert value_of(model) == resumed[0].weights + 1, "the epoch did not add one"
            report(*resumed[0])

    def after_saving(epoch, logs):
        report(resumed[0].weights + epoch + 1 - resumed[0].epoch, epoch + 1)

    ones = tf.ones([1, width])
    model.fit(tf.data.Dataset.from_tensors((ones, ones)).repeat(), steps_per_epoch=1, shuffle=False,
              initial_epoch=first, epochs=999999, verbose=0, callbacks=[
                  callbacks.LambdaCallback(on_epoch_begin=at_start, on_epoch_end=before_saving),
                  saver, callbacks.LambdaCallback(on_epoch_end=after_saving)])


def run(kind, directory, stock, kill_after, saves=0):
    """Kills a job that long after it has made some saves. Returns its first and last reports."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.close(reader)  # So the job ends at its next report if the parent has gone.
            gc.disable()  # A collection would copy most of the parent's memory.
            faulthandler.dump_traceback_later(120, exit=True)  # This ends a job that hangs.
            job(kind, directory, stock, lambda *numbers: os.write(writer, b"%d %d\n" % numbers))
        except BaseException as error:
            os.write(writer, f"{type(error).__name__}: {' '.join(str(error).split())}\n".encode())
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        try:
            text = "".join(pipe.readline() for _ in range(1 + saves))
            time.sleep(kill_after)
        finally:
            os.kill(child, signal.SIGKILL)
            status = os.waitpid(child, 0)[1]
        lines = (text + pipe.read()).splitlines()
    if not lines or not lines[-1][0].isdigit():
        raise CannotResume(lines[-1] if lines else f"it crashed, with the wait status {status}")
    assert status == signal.SIGKILL, f"the {kind} job crashed, with the wait status {status}"
    return [Progress(*map(int, line.split())) for line in (lines[0], lines[-1])]


def check(resumed, saved):
    """The kill may come between a save and its report, or between BackupAndRestore's two files.

    In the second case the weights are the new ones, and the epoch is still the one before.
    """
    gain = (resumed.weights - saved.weights, resumed.epoch - saved.epoch)
    if gain not in [(0, 0), (1, 1), (1, 0)]:
        raise CannotResume(f"resumed at {resumed} after saving {saved}")
    return gain == (1, 0)


def at_random(kind, directory, stock, kills):
    """Returns why jobs could not resume, and how many resumed but ran an epoch again."""
    moments, errors, repeats, saved = random.Random(1), [], 0, None
    latest_kill = LARGE_LATEST_KILL if kind == LARGE else LATEST_KILL
    for _ in range(kills):
        if saved is None:
            # A kill counts only once there is a checkpoint to lose.
            shutil.rmtree(directory, ignore_errors=True)
            os.mkdir(directory)
            _, saved = run(kind, directory, stock, moments.uniform(0, latest_kill), saves=1)
        for path in by_epoch(directory)[:-3]:
            os.remove(path)  # Or a long run would fill the disk.
        disk.age(directory)  # So the next save clears what the kill has left.
        try:
            resumed, last = run(kind, directory, stock, moments.uniform(0, latest_kill))
            repeats += check(resumed, saved)
            saved = last
        except CannotResume as error:
            errors.append(str(error).replace(directory, "")[:70])
            saved = None
    return errors, repeats


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200, help="for each kind of job")
    parser.add_argument("--kinds", nargs="+", choices=[*KINDS, LARGE], default=KINDS)
    parser.add_argument("--stock", action="store_true")
    args = parser.parse_args()
    tfsaverfix.uninstall() if args.stock else tfsaverfix.install()
    failed = False
    for kind in args.kinds:
        with tempfile.TemporaryDirectory() as folder:
            errors, repeats = at_random(kind, folder + "/run", args.stock, args.kills)
        print(f"{kind}: {args.kills} kills, {len(errors)} could not resume, "
              f"{repeats} ran an epoch again", flush=True)
        for error, count in collections.Counter(errors).most_common(5):
            print(f"  {count} times {error}", flush=True)
        failed = failed or bool(errors)
    sys.exit(1 if failed and not args.stock else 0)


if __name__ == "__main__":
    main()
