"""Applies the source patches to a copy of each release, and runs the retention and look-up tests.

    python tests/releases/patch_all.py FOLDER [MINOR...]
    python tests/releases/patch_all.py

The environments are built in FOLDER, and are used again. Without it, this Python's TensorFlow is
the one release.
"""
import argparse
import re
import subprocess
import sys
from pathlib import Path

import environments

ROOT = Path(__file__).resolve().parents[2]
SUITE = "tests/test_source_patches.py"
COVERED = [minor for path in sorted(ROOT.glob("patches/*/releases"))
           for minor in path.read_text().split()]


def passes(title, python, whole_suite):
    result = subprocess.run(
        [str(python), "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", "-m", "source_patches",
         SUITE if whole_suite else SUITE + "::test_retention_and_look_up"],
        cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, universal_newlines=True)
    # There are no counts if the suite was skipped for want of a series.
    counts = re.findall(r"On the patched copy: (.*)", result.stdout)
    passed = result.returncode == 0 and bool(counts)
    print(f"{title}: " + ("; ".join(counts) if passed else "FAILED\n" + result.stdout), flush=True)
    return passed


def release_passes(minor, folder, whole_suite):
    try:
        python = environments.python_for(minor, folder)
    except subprocess.CalledProcessError as error:
        print(f"{minor}: does not install\n{error.stdout[-1000:]}", flush=True)
        return False
    return passes(minor, python, whole_suite)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("minors", nargs="*", default=COVERED)
    parser.add_argument("--whole-suite", action="store_true",
                        help="also the other tests, the import on top and the differential test")
    args = parser.parse_args()
    if args.folder is None:
        return not passes("This TensorFlow", sys.executable, args.whole_suite)
    results = [release_passes(minor, args.folder, args.whole_suite) for minor in args.minors]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
