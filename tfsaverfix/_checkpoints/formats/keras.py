"""Keras's single files: a zip archive named *.keras, and HDF5 under any name."""
import re
from typing import List, Optional

from ..._files import storage
from ..._files.info import FILE
from ..record import MISSING, Checkpoint, Progress, Soundness, damaged, unchecked
from . import crc, hdf5, keras_archive, symptoms

SUFFIXES = (".h5", ".hdf5", ".keras")
SHARD_MAP_SUFFIX = ".weights.json"
BACKUP_METADATA = "training_metadata.json"  # BackupAndRestore writes it beside the weights.
SHARDED = unchecked("sharded Keras weights are left alone")
_SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5", re.S)


def shard_stem(name: str) -> Optional[str]:
    """ "model" for the shard "model_00001.weights.h5", and for its map "model.weights.json"."""
    if name.endswith(SHARD_MAP_SUFFIX):
        return name[:-len(".json")].replace(".weights", "")  # Keras drops it anywhere in the name.
    shard = _SHARD.fullmatch(name)
    return shard.group(1) if shard else None


def outline(checkpoint: Checkpoint) -> Optional[hdf5.Outline]:
    """None where the file's own check shows whether its save was finished."""
    try:
        with storage.reading(checkpoint.prefix) as read:
            is_hdf5 = hdf5.has_signature(read, checkpoint.size)
            return hdf5.outline(read, checkpoint.size) if is_hdf5 else None
    except OSError:
        return None


def is_hdf5(path: str) -> bool:
    return storage.read(path, len(hdf5.SIGNATURE)) == hdf5.SIGNATURE


def files(checkpoint: Checkpoint) -> List[str]:
    return [checkpoint.name]


def check(checkpoint: Checkpoint) -> Soundness:
    return _check(checkpoint, None)


def check_data(checkpoint: Checkpoint, progress: Progress) -> Soundness:
    return _check(checkpoint, progress)


def _check(checkpoint: Checkpoint, progress: Optional[Progress]) -> Soundness:
    if checkpoint.name.endswith(SHARD_MAP_SUFFIX):
        return SHARDED
    found = storage.info(checkpoint.prefix)
    if found is None or found.kind != FILE:
        return MISSING
    with storage.reading(checkpoint.prefix) as read:
        read = crc.reporting(read, progress) if progress else read
        if read(0, len(keras_archive.SIGNATURE)) == keras_archive.SIGNATURE:
            return keras_archive.check(read, found.size, deep=progress is not None)
        if hdf5.has_signature(read, found.size):
            return hdf5.check(read, found.size, deep=progress is not None)
    symptom = symptoms.obvious(checkpoint.prefix, found.size)
    return damaged(f"it {symptom or 'is neither HDF5 nor a zip archive'}")
