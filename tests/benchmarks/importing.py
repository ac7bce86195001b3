"""What `import tfsaverfix` costs a new process."""
import glob
import os
import shutil
import subprocess
import sys
import venv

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


def enabled(scaled):
    """Two empty environments that have the package. One of them starts with it."""
    def start(name, *commands):
        python = os.path.join(name, "bin", "python")
        venv.create(name, symlinks=True)
        (site,) = glob.glob(name + "/lib/python*/site-packages")
        shutil.copytree(str(timing.TESTS.parent / "tfsaverfix"), site + "/tfsaverfix")
        for command in commands:
            timing.process(python, "-I", "-m", "tfsaverfix", command)
        return lambda: [timing.process(python, "-I", "-c", "pass").seconds]

    ours, theirs = timing.in_turns(scaled(ROUNDS), start("enabled", "enable"), start("plain"))
    timing.report("starting Python after enable, against before", ours, theirs,
                  f", {(ours - theirs) * 1e3:.1f} ms later")


if __name__ == "__main__":
    timing.main(__doc__, before_tensorflow, enabled)
