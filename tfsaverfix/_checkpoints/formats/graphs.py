"""Reads the small parts of a meta graph, or of an export's graph file, and skips the graph."""
import contextlib
import itertools
from typing import Any, Iterator, List, NamedTuple, Tuple

from google.protobuf.message import DecodeError

from ..._files import FILE, paths, storage
from ..._files.storage import Read
from .. import protos
from . import table

# The numbers of fields in TensorFlow's SavedModel and MetaGraphDef, and two protobuf wire types.
_META_GRAPH, _SAVER, _COLLECTION, _ASSET, _OBJECT_GRAPH = 2, 3, 4, 6, 7
_NUMBER, _BYTES = 0, 2
# From a collection to each of its values' AssetFileDef, and from that to the file's name.
_TO_AN_ASSET, _TO_ITS_NAME = (2, 5, 1, 2), (2,)
_LARGEST_SAVER = 4096  # Bytes.

Span = Tuple[int, int]  # Where a message starts and ends.


class Needs(NamedTuple):
    variables: bool
    assets: List[str]


def needs(path: str, size: int) -> Needs:
    """Raises table.Corrupt unless the file is complete. Only the binary form tells the needs."""
    ending = storage.read(path, 4, max(size - 4, 0)).strip()
    if not size or (path.endswith("txt") and not ending.endswith(b"}")):
        raise table.Corrupt
    if not path.endswith(".pb"):
        return Needs(False, [])
    with storage.reading(path) as read:
        meta_graphs = _below(read, [(0, size)], _META_GRAPH)
        if not any(end > start for start, end in meta_graphs):
            raise table.Corrupt
        assets = _below(read, meta_graphs, _ASSET)
        has_variables = bool(_below(read, meta_graphs, _OBJECT_GRAPH))
        for collection in _below(read, meta_graphs, _COLLECTION):  # As TensorFlow 1 has them.
            key = _texts(read, _below(read, [collection], 1))
            has_variables = has_variables or key == ["variables"]
            if key == ["saved_model_assets"]:
                assets += _below(read, [collection], *_TO_AN_ASSET)
        return Needs(has_variables, _texts(read, _below(read, assets, *_TO_ITS_NAME)))


def saver_def(path: str) -> Any:
    """The SaverDef in a meta graph's file, or None if it has none that can be read."""
    with contextlib.suppress(OSError, table.Corrupt, DecodeError, UnicodeError):
        found = storage.info(path)
        if found and found.kind == FILE:
            with storage.reading(path) as read:
                # Protobuf writes the fields in the order of their numbers.
                for number, start, end in itertools.islice(_fields(read, 0, found.size), _SAVER):
                    if number == _SAVER and end - start <= _LARGEST_SAVER:
                        return protos.SaverDef.FromString(read(start, end - start))
    return None


def _below(read: Read, messages: List[Span], *numbers: int) -> List[Span]:
    """The fields that this path of field numbers leads to."""
    for wanted in numbers:
        messages = [(start, end) for message in messages
                    for number, start, end in _fields(read, *message) if number == wanted]
    return messages


def _texts(read: Read, fields: List[Span]) -> List[str]:
    return [paths.text(read(start, min(end - start, 1024))) for start, end in fields]


def _fields(read: Read, position: int, end: int) -> Iterator[Tuple[int, int, int]]:
    """The number, start and end of each field of a message. A graph may be too large to parse."""
    while position < end:
        head = read(position, 20)
        tag, used = table.varint(head, 0)
        value, used = table.varint(head, used)
        start = position + used
        position = start + (value if tag & 7 == _BYTES else 0)
        if tag >> 3 == 0 or tag & 7 not in (_NUMBER, _BYTES) or position > end:
            raise table.Corrupt
        yield tag >> 3, start, position
