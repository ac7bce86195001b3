"""Cuts the power before and after each file operation of a save, and checks that the job resumes.

    python tests/kills/power_cuts.py            # fails unless the job resumes every time
    python tests/kills/power_cuts.py --stock    # counts how often stock TensorFlow cannot

It needs root, cc and mkfs.ext4. It mounts images of its own, in a private mount namespace.
"""
import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import loop_disk

HERE = Path(__file__).resolve().parent
KINDS, LIMITS = ["saver", "manager"], [1, 3]
sys.path[:0] = [str(HERE.parent), str(HERE.parent.parent)]


def cut_at_each_operation(kind, keep, folder):
    """For each cut, why the job could not resume, or an empty string."""
    import power_cut_jobs as jobs  # Only the inner process should pay for TensorFlow.

    live, mount = os.path.join(folder, "live.img"), os.path.join(folder, "mount")
    directory = os.path.join(mount, "run")
    os.makedirs(mount, exist_ok=True)
    remains = []

    def cut():
        remains.append(os.path.join(folder, f"cut{len(remains)}.img"))
        loop_disk.cut_power(live, mount, remains[-1])

    # All cuts come before any restart, or the kernel would have time to write the data back.
    loop_disk.make(live)
    with loop_disk.mounted(live, mount):
        error = jobs.in_child(jobs.train, kind, directory, keep, at_pause=cut)
        assert not error, error
        cut()
    for image in remains:
        with loop_disk.mounted(image, mount):
            yield jobs.in_child(jobs.resume, kind, directory, keep)
        os.remove(image)
    os.remove(live)


def sweep(args):
    """Prints a line for each kind of job and limit. Returns the exit status."""
    status = 0
    for kind, keep in itertools.product(args.kinds, args.limits):
        errors = list(cut_at_each_operation(kind, keep, args.inside))
        failures = [(cut, error) for cut, error in enumerate(errors, 1) if error]
        print(f"{kind}, limit {keep}: {len(errors)} cuts, {len(failures)} could not resume",
              flush=True)
        assert len(errors) > 1, "stop_at.c saw no file operation"
        if failures and not args.stock:
            status = 1
            for cut, error in failures:
                print(f"  cut {cut}: {error.splitlines()[0]}", flush=True)
    return status


def run_again_inside(args):
    """Runs this script with stop_at.c loaded, in a namespace whose mounts end with it."""
    with tempfile.TemporaryDirectory() as folder:
        folder = os.path.realpath(folder)
        library = os.path.join(folder, "stop_at.so")
        subprocess.check_call(
            ["cc", "-shared", "-fPIC", "-o", library, str(HERE / "stop_at.c"), "-ldl"])
        environment = dict(os.environ, LD_PRELOAD=library, TF_CPP_MIN_LOG_LEVEL="3")
        if args.stock:
            environment["TFSAVERFIX_DISABLE"] = "1"
        return subprocess.call(["unshare", "--mount", "--propagation", "private", sys.executable,
                                __file__, "--inside", folder, *sys.argv[1:]], env=environment)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stock", action="store_true")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--limits", nargs="+", type=int, default=LIMITS)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    args = parser.parse_args()
    sys.exit(sweep(args) if args.inside else run_again_inside(args))


if __name__ == "__main__":
    main()
