"""Waits for a file that another process holds open, which on Windows blocks a rename."""
import time
from typing import Any, Callable

from . import paths

# A reader or a virus scanner usually lets go within this second.
_PAUSES = (0.01, 0.04, 0.15, 0.3, 0.5) if paths.WINDOWS else ()


def patiently(operation: Callable[..., object], *arguments: Any) -> None:
    for pause in _PAUSES:
        try:
            operation(*arguments)
            return
        except PermissionError:
            time.sleep(pause)
    operation(*arguments)
