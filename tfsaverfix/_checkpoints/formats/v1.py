"""TensorFlow's first format: one table, or one for each shard, with the tensors inside."""
import re
from typing import Callable, List

from ..._files import storage
from ..._files.info import FILE
from .. import naming
from ..record import MISSING, WHOLE, Checkpoint, Progress, Soundness, damaged, unchecked
from . import crc, shards, symptoms, table

# It opens with an empty key, the value's length, then a protobuf submessage. An index does not.
_OPENING = re.compile(rb"\x00\x00[\x80-\xff]{0,4}[\x00-\x7f]\x0a")
_WITH_A_TENSOR = re.compile(_OPENING.pattern + rb"[\x80-\xff]{0,4}[\x00-\x7f]\x0a")
_FEW_SHARDS = 100


def is_one(path: str) -> bool:
    """A V1 file has no telling name, so only its content shows it to be one."""
    found = storage.info(path) if storage.exists(path) else None
    try:
        return (found is not None and found.kind == FILE and opens_like_one(path)
                and table.is_one(path, found.size))
    except storage.MISSING:  # On ram://, any longer name makes this one seem to exist.
        return False


def opens_like_one(path: str) -> bool:
    return _OPENING.match(storage.read(path, 8)) is not None


def is_the_start_of_one(path: str) -> bool:
    """For a file that was cut short. It takes more bytes to tell, since no footer confirms it."""
    return _WITH_A_TENSOR.match(storage.read(path, 16)) is not None


def files(checkpoint: Checkpoint) -> List[str]:
    stem, pattern = naming.split_shard_pattern(checkpoint.name)
    if not pattern:
        return [stem] if stem not in ("", ".", "..") else []
    if pattern.endswith("?"):
        return shards.by_listing(checkpoint.directory, stem)
    count = int(pattern[-5:])
    if count <= _FEW_SHARDS:
        return shards.names(stem, count)
    # A state file may give any count, and asking for each name would take seconds.
    there = [name for name in storage.names(checkpoint.directory)
             if name.endswith(pattern[-9:]) and name[:-len(pattern)] == stem]
    # The first that is lacking stands for all of them.
    lowest = [shards.name(stem, shard, count) for shard in range(min(len(there) + 1, count))]
    return sorted({*there, *lowest})


def check(checkpoint: Checkpoint) -> Soundness:
    return _check_each_file(checkpoint, table.blocks)


def check_data(checkpoint: Checkpoint, progress: Progress) -> Soundness:
    def check_sums(read: storage.Read, size: int) -> None:
        for block in table.blocks(read, size):
            table.check_sum(crc.reporting(read, progress), block)

    return _check_each_file(checkpoint, check_sums) if crc.AVAILABLE else crc.UNAVAILABLE


def _check_each_file(checkpoint: Checkpoint,
                     examine: Callable[[storage.Read, int], object]) -> Soundness:
    infos = {name: storage.info(checkpoint.path(name)) for name in files(checkpoint)}
    if not any(infos.values()):
        return MISSING
    for name, found in infos.items():
        if found is None or found.kind != FILE:
            return damaged(f"{name} is missing")
        try:
            with storage.reading(checkpoint.path(name)) as read:
                examine(read, found.size)
        except table.Corrupt as error:
            return damaged(f"{name} {symptoms.obvious(checkpoint.path(name), found.size) or error}")
        except table.Unsupported as error:
            return unchecked(f"{name} {error}")
    return WHOLE
