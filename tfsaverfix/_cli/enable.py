"""`tfsaverfix enable` and `disable`: a .pth file that imports the package when Python starts."""
import argparse
import os
import site
import subprocess
import sys
import sysconfig
from typing import List

from .._files import replace, storage
from . import output

_NAME = "zz-tfsaverfix.pth"  # It is read last, since another may put the package on the path.
_HOME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def main(args: argparse.Namespace) -> int:
    path = os.path.join(_folder(), _NAME)
    is_enabling = args.subcommand == "enable"
    try:
        return _enable(path) if is_enabling else _disable(path)
    except OSError as error:
        verb = "write" if is_enabling else "remove"
        output.complain(f"cannot {verb} {path}: {storage.cause(error)}. "
                        "Run this as the environment's owner, or use a virtual environment")
        return output.FAILURE


def _folder() -> str:
    """A folder that `site` reads. Up to 3.9, Debian's Python does not read its own purelib."""
    purelib = sysconfig.get_path("purelib")
    read = [folder for folder in _site_folders() if os.path.isdir(folder)]
    is_read = os.path.realpath(purelib) in map(os.path.realpath, _site_folders())
    return purelib if is_read or not read else read[0]


def _site_folders() -> List[str]:
    return list(getattr(site, "getsitepackages", list)())  # Old virtualenvs lack it.


def _enable(path: str) -> int:
    line = _line(os.path.dirname(path)).encode("ascii")
    if not os.path.isfile(path) or storage.read(path) != line:
        replace.with_bytes(path, line)
        os.chmod(path, 0o644)  # Whatever the umask, every user of the environment has to read it.
    output.say(path)
    trial = "import sys; sys.exit('tfsaverfix' not in sys.modules)"
    if subprocess.call([sys.executable, "-E", "-c", trial]):
        output.complain(f"{sys.executable} does not import the package by itself yet. "
                        "Install it there with pip, and not only on PYTHONPATH")
        return output.FAILURE
    return output.SUCCESS


def _line(folder: str) -> str:
    """The .pth file's line. It stays behind after `pip uninstall`, and must then do nothing."""
    code = ("try: import tfsaverfix._settings as settings; settings.are_early = True\n"
            "except ImportError: pass")
    # A virtual environment reads the file before it adds the system's packages to the path.
    if _HOME != folder and _HOME in [*_site_folders(), site.USER_SITE]:
        code = f"sys.path.append({_HOME!a})\n{code}\nsys.path.pop()"
    return f"import sys; exec({code!a})\n"


def _disable(path: str) -> int:
    if os.path.lexists(path):
        os.remove(path)
        output.say(f"Removed {path}")
    else:
        output.say(f"Nothing to do: there is no {path}")
    return output.SUCCESS
