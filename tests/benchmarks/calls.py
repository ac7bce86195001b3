"""Counts the file-system calls of a save, beside stock TensorFlow. Needs strace and Keras.

A count is the mean over whole cycles of the limit, since only some saves sync or sample.
"""
import collections
import os
import re
import subprocess
import sys

import timing

CALLS = ("%file,fstat,getdents64,read,pread64,write,pwrite64,lseek,close,fsync,ftruncate,"
         "fallocate,flock")
_CALL = re.compile(r"\d+ +(\w+)\((.*)")
# Threads signal each other through pipes, and TensorFlow reads of the machine as it runs.
_NOT_A_FILE = re.compile(r'[<"](/proc/|/sys/|/dev/|pipe:|socket:|anon_inode:)')


def count(job, side, size):
    """The mean calls of each kind between the marks that the job makes."""
    folder = f"{job}-{side}"
    os.mkdir(folder)
    subprocess.run(["strace", "-fy", "--seccomp-bpf", "-o", "trace", "-e", "trace=" + CALLS,
                    sys.executable, str(timing.TESTS / "benchmarks/counted_jobs.py"), job, side,
                    str(size)],
                   cwd=folder, check=True, stderr=subprocess.DEVNULL)
    calls, rounds, is_counted = collections.Counter(), 0, False
    with open(folder + "/trace", errors="replace") as trace:
        for name, arguments in (found.groups() for found in map(_CALL.match, trace) if found):
            if "/mark-" in arguments:
                is_counted = "/mark-start" in arguments
                rounds += is_counted
            elif is_counted and name != "getcwd" and not _NOT_A_FILE.search(arguments):
                calls[name] += 1
    return {name: number / rounds for name, number in calls.most_common()}


def compare(label, job, size):
    ours, stock = count(job, "patched", size), count(job, "stock", size)
    most = ", ".join(f"{name} {number:,.0f}" for name, number in list(ours.items())[:6])
    print(f"{label}: {sum(ours.values()):,.0f} calls against {sum(stock.values()):,.0f} ({most})",
          flush=True)


def saver(scaled):
    compare("a Saver, one scalar", "saver", 1)


def manager(scaled):
    compare("a manager, 400 tensors", "manager", scaled(400))


def callback(scaled):
    compare(".keras, 40 tensors, keep=3", "callback", scaled(40))


def adoption(scaled):
    compare("the first save, adopting 10,000", "adoption", scaled(10000))


def restores(scaled):
    compare("restores from 500 directories", "restores", scaled(500))
    compare("a save after them", "save_after_restores", scaled(500))


if __name__ == "__main__":
    timing.main(__doc__, saver, manager, callback, adoption, restores)
