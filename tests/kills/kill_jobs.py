"""Kills a resuming job again and again, and checks what it restores and what it leaves.

    python tests/kills/kill_jobs.py --kills 1000     # SIGKILL at random moments
    python tests/kills/kill_jobs.py --each           # at each file operation; needs stop_at.c

This process never runs a session, so each job can be a forked child.
"""
import argparse
import contextlib
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

sys.path[:0] = [str(path) for path in list(Path(__file__).resolve().parents)[1:3]]
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import disk  # noqa: E402
import tfsaverfix  # noqa: E402
import training  # noqa: E402

KEEP, SIZE = 3, 250000  # A checkpoint of 1 MB.
KINDS = ["saver", "sharded"] + (["manager"] if training.VERSION >= (1, 12) else [])


def job(kind, directory, report, saves, stop_at):
    """Reports the step that it restored, then each step that it has saved."""
    with contextlib.ExitStack() as stack:
        if kind == "manager":
            stack.enter_context(training.eager())
            run = training.Managed(directory, KEEP, SIZE)
            restored, save = run.resumed, run.save
        else:
            model = training.Model(KEEP, SIZE, sharded=kind == "sharded")
            latest = training.v1.train.latest_checkpoint(directory)
            restored = model.restore(latest) if latest else 0
            assert not latest or latest.endswith(f"-{restored}"), (latest, restored)

            def save(step):
                model.save(directory + "/model", step)
        report(restored)
        if stop_at:
            os.environ.update(STOP_IN=directory, STOP_AT=str(stop_at))
        for step in itertools.islice(itertools.count(restored + 1), saves):
            save(step)
            report(step)


def run(kind, directory, at_least, saves=None, stop_at=None, kill_after=None):
    """One job in a process of its own. Returns its last reported step, and if it was killed."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            job(kind, directory, lambda step: os.write(writer, b"%d\n" % step), saves, stop_at)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        first = pipe.readline()
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(child, signal.SIGKILL)
        steps = [int(line) for line in (first + pipe.read()).split()]
    status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL) and steps, f"the {kind} job failed"
    assert steps[0] in (at_least, at_least + 1), f"restored step {steps[0]} after {at_least}"
    return steps[-1], status != 0


def overflow(kind, directory, step):
    """Ages the leftovers and saves once more. Returns the directory's size over the limit."""
    disk.age(directory)
    step, _ = run(kind, directory, step, saves=1)
    sizes = {path: path.stat().st_size for path in Path(directory).rglob("*") if path.is_file()}
    newest = sum(size for path, size in sizes.items() if f"-{step}." in path.name)
    return sum(sizes.values()) / (KEEP * newest)


def at_random(kind, directory, kills):
    moments = random.Random(1)
    step, _ = run(kind, directory, 0, saves=KEEP)
    for _ in range(kills):
        step, _ = run(kind, directory, step, kill_after=moments.uniform(0, 0.15))
    return kills, overflow(kind, directory, step)


def at_each_operation(kind, directory):
    worst = 0
    run(kind, directory, 0, saves=KEEP + 1)
    shutil.move(directory, directory + ".start")
    for moment in itertools.count(1):
        shutil.copytree(directory + ".start", directory)
        step, killed = run(kind, directory, KEEP + 1, saves=1, stop_at=moment)
        worst = max(worst, overflow(kind, directory, step))
        # Fewer is possible: TensorFlow writes the meta graph after the state file.
        assert len(os.listdir(directory)) <= len(os.listdir(directory + ".start")), (
            moment, sorted(os.listdir(directory)))
        shutil.rmtree(directory)
        if not killed:
            return moment - 1, worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="for each kind of job")
    parser.add_argument("--each", action="store_true")
    parser.add_argument("--stock", action="store_true")
    args = parser.parse_args()
    tfsaverfix.uninstall() if args.stock else tfsaverfix.install(adopt=True)
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as folder:
            directory = os.path.realpath(folder) + "/run"
            os.mkdir(directory)
            kills, ratio = (at_each_operation(kind, directory) if args.each
                            else at_random(kind, directory, args.kills))
        print(f"{kind}: {kills} kills, directory at {ratio:.4f} times the limit", flush=True)
        assert args.stock or (kills >= 1 and ratio <= 1.05)


if __name__ == "__main__":
    main()
