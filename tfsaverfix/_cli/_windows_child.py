"""Windows cannot replace a process, so `run` starts the command and stands in for it."""
import ctypes
import shutil
import signal
import struct
import subprocess
import sys
from typing import Dict, List

assert sys.platform == "win32"  # This tells mypy to skip the rest elsewhere.

from ctypes.wintypes import HANDLE  # noqa: E402

_EXTENDED_LIMITS = 9  # JobObjectExtendedLimitInformation
_EXTENDED_LIMITS_SIZE = 144 if sys.maxsize > 2 ** 32 else 112
_FLAGS_OFFSET = 16
_KILL_ON_CLOSE, _LET_ITS_CHILDREN_GO = 0x2000, 0x1000
_SET_QUOTA_AND_TERMINATE = 0x0101


def run(command: List[str], environment: Dict[str, str]) -> int:
    """Returns the command's exit status."""
    # Ctrl-C reaches the command too, which may want to save before it ends.
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: None)
    # Windows itself would look beside this Python before it looks on PATH, and only for *.exe.
    program = shutil.which(command[0]) or command[0]
    child = subprocess.Popen([program, *command[1:]], env=environment, close_fds=False)
    _end_with_this_process(child.pid)
    # sys.exit takes a signed number, and a crash gives one such as 0xC0000005.
    return ctypes.c_int32(child.wait()).value


def _end_with_this_process(process_id: int) -> None:
    """Has Windows end the child when this process ends."""
    # Whoever kills `run` means the command. If Windows refuses, the command runs all the same.
    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = HANDLE
    job = HANDLE(kernel.CreateJobObjectW(None, None))  # It stays open until this process ends.
    limits = ctypes.create_string_buffer(_EXTENDED_LIMITS_SIZE)
    struct.pack_into("I", limits, _FLAGS_OFFSET, _KILL_ON_CLOSE | _LET_ITS_CHILDREN_GO)
    kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
    kernel.AssignProcessToJobObject(
        job, HANDLE(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, process_id)))
