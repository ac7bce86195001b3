"""A *.keras file: a zip archive with the model's description and its weights."""
import struct
from typing import Any, Optional, Tuple

from ..._files.storage import Read
from ..record import OTHER_FILE, WHOLE, Soundness, damaged, unchecked
from . import hdf5
from .reader import Reader

SIGNATURE = b"PK"
_CHUNK = 1 << 20
_WEIGHTS = "model.weights.h5"
_HEADER_SIZE = 30  # Of a member. It ends with the lengths of the two fields that follow it.


def check(read: Read, size: int, deep: bool) -> Soundness:
    import zipfile  # Here, since most directories hold no archive.
    import zlib

    try:
        archive = zipfile.ZipFile(Reader(read, size))
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return damaged("it is cut short or overwritten: it lacks a zip archive's directory")
    names = archive.namelist()
    if "config.json" not in names and "metadata.json" not in names:
        return OTHER_FILE
    if not any(name.startswith("model.weights.") for name in names):
        return damaged("it holds no weights")
    weights = _weights_in(archive, read)
    # Ctrl-C while Keras copies the weights in leaves a sound archive with a part of them.
    if weights and hdf5.check(*weights, deep=False).is_damaged:
        return damaged(f"its member {_WEIGHTS} is unfinished or corrupt")
    for name in names if deep else []:
        try:
            with archive.open(name) as member:
                while member.read(_CHUNK):  # zipfile compares the checksum at the end.
                    pass
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError):
            return damaged(f"it has a bad checksum for its member {name}")
        except RuntimeError as error:  # It is encrypted, or compressed in an unknown way.
            return unchecked(str(error))
    return WHOLE


def _weights_in(archive: Any, read: Read) -> Optional[Tuple[Read, int]]:
    """The HDF5 file inside, and its size. Keras stores it as it is, so it can be read in place."""
    if _WEIGHTS not in archive.namelist():
        return None
    member = archive.getinfo(_WEIGHTS)
    if member.compress_type or member.flag_bits & 1 or member.header_offset < 0:
        return None  # Another program has compressed or encrypted it.
    header = read(member.header_offset, _HEADER_SIZE).ljust(_HEADER_SIZE, b"\0")
    start = member.header_offset + _HEADER_SIZE + sum(struct.unpack("<HH", header[-4:]))
    return (lambda offset, count: read(start + offset, count)), member.file_size
