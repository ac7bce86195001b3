"""Cuts the power before and after each file operation of a save, and checks that the job resumes.

    python tests/kills/power_cuts.py               # fails unless the job resumes every time
    python tests/kills/power_cuts.py --stock       # counts how often stock TensorFlow cannot
    python tests/kills/power_cuts.py --one-name    # a save over one name; see one_name_checks.py

It needs root, cc and mkfs.ext4. It mounts images of its own, in a private mount namespace.
"""
import argparse
import itertools
import os
import sys
from pathlib import Path

import loop_disk
import stop_at

HERE = Path(__file__).resolve().parent
KINDS, LIMITS = ["saver", "manager"], [1, 3]
sys.path[:0] = [str(HERE.parent), str(HERE.parent.parent)]


def disks_after_cuts(folder, train, *arguments):
    """Cuts at each pause of the job and at its end. Mounts each cut's disk in turn, and yields."""
    import power_cut_jobs as jobs  # Only the inner process should pay for TensorFlow.

    live, mount = os.path.join(folder, "live.img"), os.path.join(folder, "mount")
    os.makedirs(mount, exist_ok=True)
    remains = []

    def cut():
        remains.append(os.path.join(folder, f"cut{len(remains)}.img"))
        loop_disk.cut_power(live, mount, remains[-1])

    # All cuts come before any restart, or the kernel would have time to write the data back.
    loop_disk.make(live)
    with loop_disk.mounted(live, mount):
        error = jobs.in_child(train, *arguments, at_pause=cut)
        assert not error, error
        cut()
    for image in remains:
        with loop_disk.mounted(image, mount):
            yield
        os.remove(image)
    os.remove(live)


def cut_at_each_operation(kind, keep, folder):
    """For each cut, why the job could not resume, or an empty string."""
    import power_cut_jobs as jobs

    job = kind, os.path.join(folder, "mount", "run"), keep
    return [jobs.in_child(jobs.resume, *job) for _ in disks_after_cuts(folder, jobs.train, *job)]


def sweep_one_name(args):
    """Prints a line for each kind of job. Returns the exit status."""
    import one_name_checks as checks

    os.chdir(args.inside)
    status = 0
    for kind in checks.jobs.KINDS:
        cuts = disks_after_cuts(args.inside, checks.jobs.save_twice, kind, "mount", "one-name")
        *during, after = [checks.copy("mount/one-name", "cut") for _ in cuts]
        assert during, "stop_at.c saw no file operation"
        # Once the save has returned, the old values are no longer good enough.
        stops = [checks.Stop(one, (1, 2)) for one in during] + [checks.Stop(after, (2,))]
        status |= checks.report(kind, "cuts", checks.judge(kind, stops, args.stock), args.stock)
    return status


def sweep(args):
    """Prints a line for each kind of job and limit. Returns the exit status."""
    status = 0
    for kind, keep in itertools.product(args.kinds, args.limits):
        errors = cut_at_each_operation(kind, keep, args.inside)
        failures = [(cut, error) for cut, error in enumerate(errors, 1) if error]
        print(f"{kind}, limit {keep}: {len(errors)} cuts, {len(failures)} could not resume",
              flush=True)
        assert len(errors) > 1, "stop_at.c saw no file operation"
        if failures and not args.stock:
            status = 1
            for cut, error in failures:
                print(f"  cut {cut}: {error.splitlines()[0]}", flush=True)
    return status


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stock", action="store_true")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--limits", nargs="+", type=int, default=LIMITS)
    parser.add_argument("--one-name", action="store_true", help="in place of --kinds and --limits")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.inside:
        # The mounts of this namespace end with it.
        sys.exit(stop_at.run_again(__file__, args.stock,
                                   ["unshare", "--mount", "--propagation", "private"]))
    sys.exit(sweep_one_name(args) if args.one_name else sweep(args))


if __name__ == "__main__":
    main()
