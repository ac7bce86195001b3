"""How the commands print: safely for a terminal, and in UTF-8 as TensorFlow's paths are."""
import contextlib
import errno
import json
import os
import sys
from typing import Any, Iterator, List, Optional, Sequence, TextIO

from ..._log import printable

SUCCESS, FAILURE, USAGE = 0, 1, 2


class Refusal(Exception):
    """The command cannot start. The message is one line."""


# A command goes on when its output fails, since the log may be on the disk that it has to free.
write_errors: List[OSError] = []


def say(line: str = "") -> None:
    write(printable(line) + "\n")


def say_json(document: object) -> None:
    write(json.dumps(document) + "\n")


def write(text: str) -> None:
    try:
        _write(sys.stdout, text)
    except OSError as error:
        write_errors.append(error)


def complain(message: str) -> None:
    with contextlib.suppress(OSError):  # The exit status still tells.
        _write(sys.stderr, f"tfsaverfix: {printable(message)}\n")


def _write(stream: Optional[TextIO], text: str) -> None:
    if stream is None:
        raise OSError(errno.EBADF, "it is closed")
    try:
        stream.buffer.write(text.encode("utf-8", "surrogateescape"))
        stream.buffer.flush()
    except OSError:
        # Python would fail again on what is left in the buffer, when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def progress(total: Optional[int], unit: str, **options: Any) -> Any:
    """A progress bar on a terminal. tqdm takes longer to import than most commands to run."""
    if sys.stderr is None or not sys.stderr.isatty():
        return _NoProgress()
    import tqdm

    return tqdm.tqdm(total=total, unit=unit, leave=False, **options)


class _NoProgress(contextlib.ExitStack):
    def update(self, count: int) -> None:
        pass


def table(rows: Sequence[Sequence[str]], right: Sequence[int] = (), indent: str = "") -> None:
    """Prints the rows in columns. `right` gives those to align on the right."""
    cells: List[List[str]] = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = []
    for row in cells:
        padded = [cell.rjust(widths[column]) if column in right else cell.ljust(widths[column])
                  for column, cell in enumerate(row)]
        lines.append(indent + "  ".join(padded).rstrip() + "\n")
    write("".join(lines))


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops all output, also what TensorFlow's C++ writes straight to the descriptors."""
    streams = [stream for stream in (sys.stdout, sys.stderr) if stream is not None]
    saved = {stream.fileno(): os.dup(stream.fileno()) for stream in streams}
    try:
        with open(os.devnull, "wb") as null:
            for descriptor in saved:
                os.dup2(null.fileno(), descriptor)
        yield
    finally:
        for stream in streams:
            stream.flush()
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)
