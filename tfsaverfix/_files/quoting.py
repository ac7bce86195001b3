"""Writes a path so that it can be pasted into this system's shell."""
import re
import shlex

from . import paths

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\-]+")


def quoted(word: str) -> str:
    if not paths.WINDOWS:
        return shlex.quote(word)
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # cmd knows only double quotes. A final backslash would escape the closing one.
    return '"' + re.sub(r"\\\Z", "/", word) + '"'
