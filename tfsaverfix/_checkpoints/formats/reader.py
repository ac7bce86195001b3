"""A file object over a local or remote file, for libraries that want one."""
import io
from typing import Any

from ..._files.storage import Read


class Reader(io.RawIOBase):
    def __init__(self, read: Read, size: int):
        self._read = read
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(start + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        data = self._read(self._position, count) if count > 0 else b""
        memoryview(buffer)[:len(data)] = data
        self._position += len(data)
        return len(data)
