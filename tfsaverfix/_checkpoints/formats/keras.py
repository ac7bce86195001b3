"""Keras's single files: a zip archive named *.keras, and HDF5 under any name."""
import re
from typing import List, Optional

from ..._files import storage
from ..._files.info import FILE
from ..record import MISSING, Checkpoint, Progress, Soundness, damaged, unchecked
from . import crc, hdf5, keras_archive, symptoms
from .reader import Reader

SUFFIXES = (".h5", ".hdf5", ".keras")
SHARD_MAP_SUFFIX = ".weights.json"
BACKUP_METADATA = "training_metadata.json"  # BackupAndRestore writes it beside the weights.
SHARDED = unchecked("sharded Keras weights are left alone")
_SHARD = re.compile(r"(.*)_[0-9]{5}\.weights\.h5", re.S)


def shard_map_of(name: str) -> Optional[str]:
    """The file that would list "model_00001.weights.h5" as a shard: "model.weights.json"."""
    shard = _SHARD.fullmatch(name)
    return shard.group(1) + SHARD_MAP_SUFFIX if shard else None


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
        opening = read(0, len(hdf5.SIGNATURE))
        # Given a path, h5py would lock the file, and a job that writes it just then would fail.
        file = Reader(crc.reporting(read, progress) if progress else read, found.size)
        if opening == hdf5.SIGNATURE:
            return hdf5.check(file, deep=progress is not None)
        if opening.startswith(keras_archive.SIGNATURE):
            return keras_archive.check(file, deep=progress is not None)
    symptom = symptoms.obvious(checkpoint.prefix, found.size)
    return damaged(f"it {symptom or 'is neither HDF5 nor a zip archive'}")
