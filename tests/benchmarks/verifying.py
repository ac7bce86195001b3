"""What it costs to check, show and compare a large checkpoint that is in the kernel's cache.

This process does not import TensorFlow, since its size would count in its children's peaks.
"""
import functools
import subprocess
import sys

import timing

TENSORS, ELEMENTS = 2000, 125000  # A checkpoint of 1 GB.
HUGE_ELEMENTS = 500000000  # A tensor of 2 GB.
ROUNDS = 7
TFSAVERFIX = (sys.executable, "-m", "tfsaverfix")
VERIFY = (*TFSAVERFIX, "verify")
HERE = str(timing.TESTS / "benchmarks")


def with_tensorflow(function, *arguments):
    """The command that calls a function of large_checkpoints.py."""
    return (sys.executable, "-c", f"import sys; sys.path.insert(0, {HERE!r}); "
            f"import large_checkpoints; large_checkpoints.{function}(*{arguments!r})")


@functools.lru_cache()
def checkpoint(directory, tensors, elements):
    timing.process(*with_tensorflow("write", directory, tensors, elements))
    timing.process("sync", "--file-system", directory)
    timing.process(*VERIFY, directory)  # This writes the byte code.
    return directory


def side(*command):
    return lambda: [timing.process(*command).seconds]


def verify(scaled):
    """Start-up is the time that the same command takes on a checkpoint of one number."""
    tensors = scaled(TENSORS)
    directory, tiny = checkpoint("many", tensors, ELEMENTS), checkpoint("tiny", 1, 1)
    prefix = directory + "/model-1"
    with subprocess.Popen(with_tensorflow("time_reader", prefix), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as reader:
        def read():
            reader.stdin.write(b"\n")
            return [float(reader.stdout.readline())]

        read()  # This waits until TensorFlow is imported.
        whole, start_up, cat, tensorflow = timing.in_turns(
            scaled(ROUNDS), side(*VERIFY, directory), side(*VERIFY, tiny),
            side("cat", prefix + ".data-00000-of-00001"), read)
    label = f"verify on {tensors * ELEMENTS * 4 / 1e9:g} GB in {tensors:,} tensors, less start-up"
    timing.report(label + ", against cat", whole - start_up, cat,
                  f", start-up {start_up * 1e3:.0f} ms")
    timing.report(label + ", against TensorFlow's reader", whole - start_up, tensorflow)


def show_and_diff(scaled):
    tensors = scaled(TENSORS)
    first, second = (checkpoint(name, tensors, ELEMENTS) + "/model-1" for name in ("many", "twin"))
    inspect = (sys.executable, "-m", "tensorflow.python.tools.inspect_checkpoint", "--file_name")
    show, diff, tensorflow = timing.in_turns(
        scaled(ROUNDS), side(*TFSAVERFIX, "show", first), side(*TFSAVERFIX, "diff", first, second),
        side(*inspect, first))
    timing.report(f"inspect_checkpoint on {tensors:,} tensors, against show", tensorflow, show)
    timing.report("diff of two such, against show", diff, show)


def memory(scaled):
    elements = scaled(HUGE_ELEMENTS)
    peak = timing.process(*VERIFY, checkpoint("huge", 1, elements)).mebibytes
    print(f"verify on one tensor of {elements * 4 / 1e9:g} GB: peak {peak:.0f} MiB", flush=True)


def latest_checkpoint(scaled):
    tensors = scaled(TENSORS)
    directory = checkpoint("many", tensors, ELEMENTS)
    subprocess.check_call(
        with_tensorflow("compare_look_up", directory, tensors, ELEMENTS, scaled(ROUNDS)))


if __name__ == "__main__":
    timing.main(__doc__, verify, show_and_diff, memory, latest_checkpoint)
