"""Kills a save over one name at each file operation, and then kills the save after it.

    python tests/kills/kill_one_name.py              # fails unless every check holds
    python tests/kills/kill_one_name.py --all        # with every second kill, not a sample
    python tests/kills/kill_one_name.py --stock      # counts how often stock TensorFlow loses all

It needs cc. one_name_checks.py has the checks. This process runs no op, so it can fork each job.
"""
import argparse
import gc
import itertools
import os
import random
import signal
import sys
from pathlib import Path

import stop_at

sys.path[:0] = [str(path) for path in list(Path(__file__).resolve().parents)[1:3]]
KINDS = ["saver", "sharded", "write"]
LATEST_SAMPLE = 40  # The moments up to here cover the recovery, and most of the save.


def killed_saves(kind, source, steps, moments):
    """Saves the second step over a copy of the first for each moment, until a save gets through."""
    import one_name_checks as checks  # Only the inner process should pay for TensorFlow.

    for moment in moments:
        directory = checks.copy(source, "killed")
        error = checks.in_child(checks.jobs.save, kind, directory, steps[1], moment)
        if not error:
            return
        assert error.endswith(f"wait status {signal.SIGKILL:d}"), error
        yield checks.Stop(directory, steps)


def sweep(kind, args):
    """Returns whether the import has failed."""
    import one_name_checks as checks

    gc.disable()  # A collection would copy most of this process's memory into a job.
    checks.jobs.build_ahead(kind)
    error = checks.in_child(checks.jobs.save, kind, kind, 1)
    assert not error, error
    stops = list(killed_saves(kind, kind, (1, 2), itertools.count(1)))
    assert stops, "stop_at.c saw no file operation"
    verdicts = checks.judge(kind, stops, args.stock)
    failed = checks.report(kind, "kills", verdicts, args.stock)
    if args.stock:
        return failed
    distinct = {checks.fingerprint(stop.directory): (stop.directory, (verdict.step, 3))
                for stop, verdict in zip(stops, verdicts) if verdict.step}
    sample = random.Random(1)
    again = [stop for directory, steps in distinct.values() for stop in killed_saves(
        kind, directory, steps,
        itertools.count(1) if args.all else [sample.randint(1, LATEST_SAMPLE)])]
    label = f"{kind}, again from {len(distinct)} states"
    return checks.report(label, "kills", checks.judge(kind, again, False), False) or failed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stock", action="store_true")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--all", action="store_true",
                        help="a second kill at each moment, in place of one for each state")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.inside:
        sys.exit(stop_at.run_again(__file__, args.stock))
    os.chdir(args.inside)
    sys.exit(sum(sweep(kind, args) for kind in args.kinds))


if __name__ == "__main__":
    main()
