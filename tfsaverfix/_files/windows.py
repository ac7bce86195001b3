"""The calls to Windows that the os module lacks, or makes in a way that hinders other processes."""
import ctypes
import os
import stat
import sys

assert sys.platform == "win32"  # This tells mypy to skip the rest elsewhere.

import msvcrt  # noqa: E402
from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID  # noqa: E402

REFUSED = (5, 32)  # Access is denied, or another process has the file open.

_READ, _WRITE = 0x80000000, 0x40000000
_SHARE_EVERYTHING = 7
_OPEN_EXISTING = 3
_ALLOW_A_FOLDER = 0x02000000  # FILE_FLAG_BACKUP_SEMANTICS
_ACCESS_LIST = 4  # DACL_SECURITY_INFORMATION
_LARGEST_ACCESS_LIST = 128 << 10
_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT
# Invalid function, write-protected medium, not supported, and invalid parameter.
_UNSUPPORTED = (1, 19, 50, 87)

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
_kernel.CreateFileW.restype = HANDLE
_security = ctypes.WinDLL("advapi32", use_last_error=True)


def _last_error(path: bytes) -> OSError:
    error = ctypes.WinError(ctypes.get_last_error())
    error.filename = path
    return error


def _open(path: bytes, access: int, flags: int = 0) -> int:
    handle: int = _kernel.CreateFileW(
        os.fsdecode(path), access, _SHARE_EVERYTHING, None, _OPEN_EXISTING, flags, None)
    if handle == HANDLE(-1).value:
        raise _last_error(path)
    return handle


def open_to_read(path: bytes, flags: int) -> int:
    """As os.open, but a job may delete the file meanwhile, as with TensorFlow's own reader."""
    return msvcrt.open_osfhandle(_open(path, _READ), flags | os.O_BINARY | os.O_NOINHERIT)


def read_at(descriptor: int, count: int, offset: int) -> bytes:
    """Stands in for os.pread."""
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, count)


def flush(path: bytes) -> None:
    """Syncs a file or a folder. os.fsync would not say whether the file system lacks the call."""
    handle = HANDLE(_open(path, _WRITE, _ALLOW_A_FOLDER))  # Flushing needs the right to write.
    try:
        if not _kernel.FlushFileBuffers(handle) and ctypes.get_last_error() not in _UNSUPPORTED:
            raise _last_error(path)
    finally:
        _kernel.CloseHandle(handle)


def is_junction(status: os.stat_result) -> bool:
    """Whether it is a junction."""
    # os.lstat calls it a folder, although it leads elsewhere. Before Python 3.8 it has no tag.
    return (stat.S_ISDIR(status.st_mode)
            and bool(status.st_file_attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT)
            and getattr(status, "st_reparse_tag", 0) in (0, _JUNCTION))


def copy_access_list(source: bytes, target: bytes) -> None:
    rights, size = ctypes.create_string_buffer(_LARGEST_ACCESS_LIST), DWORD()
    is_copied = _security.GetFileSecurityW(
        os.fsdecode(source), _ACCESS_LIST, rights, len(rights), ctypes.byref(size)
    ) and _security.SetFileSecurityW(os.fsdecode(target), _ACCESS_LIST, rights)
    if not is_copied and ctypes.get_last_error() not in _UNSUPPORTED:
        raise _last_error(target)
