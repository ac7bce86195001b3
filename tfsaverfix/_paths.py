"""What a path means to TensorFlow: spelling, identity and URIs."""
import os
import re
from typing import Hashable, List, Tuple, Union

AnyPath = Union[str, bytes, "os.PathLike[str]"]
PATH_TYPES = (str, bytes, os.PathLike)

_GLOB_CHARACTER = re.compile(r"[*?\[]" if os.sep == "\\" else r"[*?\[\\]")
# The second slash may be missing: the directory of "ram://model" is "ram:/".
_URI = re.compile(r"([a-zA-Z][0-9a-zA-Z.]+):/(?:/[^/]*|$)")


def text(path: AnyPath) -> str:
    """TensorFlow's paths are UTF-8 whatever the locale, so os.fsdecode would not do."""
    path = os.fspath(path)
    return path.decode("utf-8", "surrogateescape") if isinstance(path, bytes) else path


def raw(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")


def is_remote(path: str) -> bool:
    uri = _URI.match(path)
    return uri is not None and uri.group(1) != "file"


def is_absolute(path: str) -> bool:
    return os.path.isabs(path) or _URI.match(path) is not None


def split(path: str) -> Tuple[str, str]:
    """Directory and name. A remote directory keeps extra slashes, which may be part of a key."""
    if is_remote(path):
        directory, _, name = path.rpartition("/")
        return directory, name
    return os.path.split(path)


def join(directory: str, name: str) -> str:
    """The inverse of split."""
    return directory + "/" + name if is_remote(directory) else os.path.join(directory, name)


def resolve(directory: str) -> str:
    """The directory that TensorFlow would use now, spelled so that it stays that directory."""
    uri = _URI.match(directory)
    if uri and uri.group(1) != "file":
        # TensorFlow's S3 client stores "a//b" and "a/./b" as "a/b". Other stores may not.
        return _collapse(directory) if uri.group(1) == "s3" else directory
    if uri:
        directory = directory[uri.end():] or "/"
    # normpath comes first because TensorFlow drops "link/.." as text.
    return text(os.path.realpath(os.path.normpath(raw(directory))))


def identity(directory: str) -> Hashable:
    """Equal for resolved directories that could still be one, as with a bind mount or on HDFS."""
    if is_remote(directory):
        return _collapse(directory)
    try:
        found = os.stat(raw(directory))
    except OSError:
        return directory
    return found.st_dev, found.st_ino


def _collapse(path: str) -> str:
    uri = _URI.match(path)
    root = uri.group() if uri else ""
    parts: List[str] = []
    for part in path[len(root):].split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return "/".join([root] + parts)


def tidy(path: str) -> str:
    """The caller's spelling, less the slashes and dots that TensorFlow trips over."""
    directory, name = split(path)
    return join(resolve(directory).rstrip("/") if is_remote(path) else directory, name)


def glob_characters(path: str) -> str:
    """The characters of the path that TensorFlow would read as a pattern, each once."""
    return "".join(sorted(set(_GLOB_CHARACTER.findall(path))))


def escape(path: str) -> str:
    """A glob pattern that matches only this path."""
    return _GLOB_CHARACTER.sub(lambda found: "\\\\" if found[0] == "\\" else f"[{found[0]}]", path)
