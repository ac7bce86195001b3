"""A *.keras file: a zip archive with the model's description and its weights."""
from typing import Any

from ..record import OTHER_FILE, WHOLE, Soundness, damaged, unchecked

SIGNATURE = b"PK"
_CHUNK = 1 << 20


def check(file: Any, deep: bool) -> Soundness:
    import zipfile  # Here, since most directories hold no archive.
    import zlib

    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return damaged("it is cut short or overwritten: it lacks a zip archive's directory")
    names = archive.namelist()
    if "config.json" not in names and "metadata.json" not in names:
        return OTHER_FILE
    if not any(name.startswith("model.weights.") for name in names):
        return damaged("it holds no weights")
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
