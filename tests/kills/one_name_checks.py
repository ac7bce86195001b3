"""What must hold for a directory in which a save over one name has stopped."""
import collections
import contextlib
import io
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import one_name_jobs as jobs
from power_cut_jobs import in_child

import disk
import training

NEXT_STEP = 9
SAVE_AT_ONCE, SAVE_LATER = "the next save, at once", "the next save, an hour later"

Stop = collections.namedtuple("Stop", "directory steps")  # It must restore one of these steps.
Result = collections.namedtuple("Result", "stage directory step")  # Stock must restore the step.
Verdict = collections.namedtuple("Verdict", "step error")  # The step is None if nothing loads.


def copy(source, label):
    """Returns a new relative path, so a state file moves with it. Hard links stay links."""
    target = os.path.basename(tempfile.mkdtemp(prefix=label + "-", dir="."))
    subprocess.check_call(["cp", "-a", "-T", source, target])
    return target


def fingerprint(directory):
    """Equal for directories that differ only in the random parts of temporary names."""
    return tuple(sorted(
        (re.sub(r"(?<=tempstate)\d+|[0-9a-f]{32}", "", str(path.relative_to(directory))),
         *((path.stat().st_nlink, path.read_bytes()) if path.is_file() else ()))
        for path in Path(directory).rglob("*")))


def command(*arguments):
    """Runs `python -m tfsaverfix` in this process, since a new one would take much longer."""
    sys.argv[1:] = arguments
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            runpy.run_module("tfsaverfix", run_name="__main__")
        except SystemExit as end:
            assert not end.code, f"{arguments[0]} failed: {output.buffer.getvalue().decode()}"


def repair(job, directory, step):
    command("repair", directory, "--yes")


def prune_and_repair(job, directory, step):
    disk.age(directory)  # Or prune would leave everything to a save that may be under way.
    command("prune", directory, "--keep", "1", "--yes")
    assert job.restore(directory) == step, "another step is restored"
    command("repair", directory, "--yes")


def restore(job, stop):
    before = fingerprint(stop.directory)
    step = job.restore(stop.directory)
    assert step in stop.steps, f"got step {step}, not one of {stop.steps}"
    assert fingerprint(stop.directory) == before, "the reader changed the directory"
    return step


def words(stage, error):
    return f"{stage}: {type(error).__name__}: {' '.join(str(error).split())}"


def check_with_the_import(kind, job, stop, is_stock):
    """Goes on in each way, on a copy. Returns the verdict so far, and the copies to check."""
    step, stage, results = None, "restore", []
    try:
        step = restore(job, stop)
        for action in [] if is_stock else [repair, prune_and_repair]:
            stage = action.__name__
            results.append(Result(stage, copy(stop.directory, stage), step))
            action(job, results[-1].directory, step)
        for stage in [] if is_stock else [SAVE_AT_ONCE, SAVE_LATER]:
            results.append(Result(stage, copy(stop.directory, "resumed"), NEXT_STEP))
            if stage == SAVE_LATER:
                disk.age(results[-1].directory)
            jobs.save(kind, results[-1].directory, NEXT_STEP)
    except Exception as error:
        return Verdict(step, words(stage, error)), []
    return Verdict(step, ""), results


def check_with_stock(job, results, stock_names):
    """Returns the first fault, or an empty string."""
    for stage, directory, step in results:
        try:
            restored = job.restore(directory)
            assert restored == step, f"stock restored {restored}, not {step}"
            names = sorted(os.listdir(directory))
            if stage == SAVE_AT_ONCE:  # Temporary files stay while they are fresh.
                names = [name for name in names if not re.search(r"[._]te?mp", name)]
            assert step != NEXT_STEP or names == stock_names, f"it left {names}"
        except Exception as error:
            return words(stage, error)
    return ""


def write_verdicts(kind, stops, is_stock, path):
    with jobs.started(kind) as job:
        checked = [check_with_the_import(kind, job, stop, is_stock) for stop in stops]
    # Switching is slow, so all of stock's part comes last.
    with training.stock(), jobs.started(kind) as job, tempfile.TemporaryDirectory() as folder:
        for step in (1, 2):
            job.save(folder, step)
        stock_names = sorted(os.listdir(folder))
        verdicts = [(step, error or check_with_stock(job, results, stock_names))
                    for (step, error), results in checked]
    Path(path).write_text(json.dumps(verdicts))


def judge(kind, stops, is_stock):
    """A verdict for each stop. Many leave the same files, and those are checked once."""
    keys = [(fingerprint(stop.directory), stop.steps) for stop in stops]
    distinct = dict(zip(keys, stops))
    with tempfile.NamedTemporaryFile("r") as file:
        error = in_child(write_verdicts, kind, list(distinct.values()), is_stock, file.name)
        assert not error, error
        verdicts = dict(zip(distinct, json.load(file)))
    return [Verdict(*verdicts[key]) for key in keys]


def report(label, noun, verdicts, is_stock):
    """Prints the counts. Returns whether the import has failed."""
    lost = sum(one.step is None for one in verdicts)
    failures = [(number, one.error) for number, one in enumerate(verdicts, 1) if one.error]
    print(f"{label}: {len(verdicts)} {noun}, {lost} could not resume"
          + ("" if is_stock else f", {len(failures) - lost} failed a later check"), flush=True)
    for number, error in [] if is_stock else failures:
        print(f"  {number}: {error[:300]}", flush=True)
    return bool(failures) and not is_stock
