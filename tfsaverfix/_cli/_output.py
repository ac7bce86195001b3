"""How the commands print: safely for a terminal, and in UTF-8 as TensorFlow's paths are."""
import contextlib
import json
import os
import shlex
import sys
from typing import Iterator, List, Optional, Sequence, TextIO

from .. import _paths

SUCCESS, FAILURE, USAGE = 0, 1, 2


class Refusal(Exception):
    """The command cannot start. The message is one line."""


def say(line: str = "", stream: Optional[TextIO] = None) -> None:
    buffer = (stream or sys.stdout).buffer
    buffer.write(printable(line).encode("utf-8") + b"\n")
    buffer.flush()


def complain(message: str) -> None:
    say("tfsaverfix: " + message, sys.stderr)


def say_json(document: object) -> None:
    print(json.dumps(document), flush=True)


def printable(text: str) -> str:
    """Control characters and bytes that are not UTF-8 become \\xNN."""
    return "".join(character if character.isprintable()
                   else "".join(f"\\x{byte:02x}" for byte in _paths.raw(character))
                   for character in text)


def command(name: str, directory: str, *options: str) -> str:
    """A command line to paste into a shell."""
    directory = "./" + directory if directory.startswith("-") else directory
    quoted = shlex.quote(directory) if directory.isprintable() else "$'{}'".format(
        printable(directory.replace("\\", "\\\\").replace("'", "\\'")))
    return " ".join(["tfsaverfix", name, quoted, *options])


def table(rows: Sequence[Sequence[str]], right: Sequence[int] = (), indent: str = "") -> None:
    """`right` gives the columns to align on the right."""
    cells: List[List[str]] = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        say(indent + "  ".join((cell.rjust if column in right else cell.ljust)(widths[column])
                               for column, cell in enumerate(row)).rstrip())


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
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with open(os.devnull, "wb") as null:
            for descriptor in saved:
                os.dup2(null.fileno(), descriptor)
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)
