"""`tfsaverfix run`: becomes the command, with a sitecustomize that imports the package."""
import argparse
import errno
import importlib.util
import os
import signal
import sys
from typing import Dict, List

from . import output

_BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "_boot")


def main(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise output.Refusal("run needs a command, as in: tfsaverfix run -- python train.py")
    environment = dict(os.environ)
    # An empty entry would put the working directory on the path.
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [_BOOT, os.environ.get("PYTHONPATH")]))
    # A hermetic Python may have no wrapt of its own.
    wrapt = importlib.util.find_spec("wrapt")
    if wrapt and wrapt.origin:
        environment["_TFSAVERFIX_WRAPT"] = os.path.dirname(wrapt.origin)
    if args.adopt:
        environment["TFSAVERFIX_ADOPT"] = "1"
    if args.keep:
        environment["TFSAVERFIX_KEEP"] = str(args.keep)
    if args.best:
        environment["TFSAVERFIX_BEST"] = str(args.best)
    if args.strict:
        environment["TFSAVERFIX_STRICT"] = "1"
    try:
        return _become(command, environment)
    except OSError as error:
        output.complain(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126  # As a shell does.


def _become(command: List[str], environment: Dict[str, str]) -> int:
    if sys.platform == "win32":
        from . import _windows_child

        return _windows_child.run(command, environment)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script without #!, which a shell would run.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command], environment)
        raise
