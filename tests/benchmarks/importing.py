"""What `import tfsaverfix` costs a new process."""
import subprocess
import sys

import timing

ROUNDS = 40
CODE = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"


def side(module):
    command = [sys.executable, "-c", CODE.format(module)]
    subprocess.check_output(command)  # This writes the byte code.
    return lambda: [float(subprocess.check_output(command))]


def before_tensorflow(scaled):
    timing.report("import tfsaverfix, against import wrapt",
                  *timing.in_turns(scaled(ROUNDS), side("tfsaverfix"), side("wrapt")))


if __name__ == "__main__":
    timing.main(__doc__, before_tensorflow)
