"""Looks for NaN in a bounded sample of each tensor, and for the last checkpoint without it."""
import functools
import itertools
import re
import struct
from typing import FrozenSet, Iterable, NamedTuple, Optional

from .._files import paths, storage
from . import formats
from .formats.base import Tensor
from .record import Checkpoint

_MOST_TENSORS = 4096
_AT_EACH_END = 2048  # Bytes of a tensor.
# How struct reads a number's bits, and those of infinity. Less its sign, a NaN's are higher.
_KINDS = {"half": ("<H", 0x7C00), "bfloat16": ("<H", 0x7F80), "float": ("<I", 0x7F80 << 16),
          "double": ("<Q", 0x7FF0 << 48)}
_LAST_BYTE_OF_A_NAN = re.compile(rb"[\x7c-\x7f\xfc-\xff]")


class Sample(NamedTuple):
    """Sets of the names of tensors. All are empty if the checkpoint cannot be sampled."""

    with_nan: FrozenSet[str] = frozenset()
    without_nan: FrozenSet[str] = frozenset()
    scalars: FrozenSet[str] = frozenset()


class Divergence(NamedTuple):
    last_clean: Checkpoint
    tensors: FrozenSet[str]  # They have no NaN there, and have it in the newest.

    @property
    def tensor(self) -> str:
        """One to name in a message. A weight says more than its optimizer's slot."""
        return min(self.tensors, key=lambda name: ("optimizer" in name.lower(), name))


def find(newest: Checkpoint, earlier: Iterable[Checkpoint],
         staying: Iterable[Checkpoint] = ()) -> Optional[Divergence]:
    """Takes the earlier ones newest first. A tensor counts only if all that stay have NaN in it."""
    found = sample(newest)
    suspects = found.with_nan
    candidates = [(checkpoint, suspects & sample(checkpoint).without_nan)
                  for checkpoint in _up_to_a_clean_one(earlier, suspects)]
    # One that has been NaN all along drops out here.
    diverged = frozenset().union(*(clean for _, clean in candidates))
    for checkpoint in staying:
        diverged = diverged and diverged - sample(checkpoint).without_nan
    # A metric that turned NaN long ago must not outweigh the weights.
    telling = diverged - found.scalars or diverged
    if not telling:
        return None
    checkpoint, clean = max(candidates, key=lambda candidate: len(candidate[1] & telling))
    return Divergence(checkpoint, clean & telling)


def _up_to_a_clean_one(earlier: Iterable[Checkpoint],
                       suspects: FrozenSet[str]) -> Iterable[Checkpoint]:
    for checkpoint in earlier if suspects else []:
        yield checkpoint
        if suspects <= sample(checkpoint).without_nan:
            return


def sample(checkpoint: Checkpoint) -> Sample:
    if paths.is_remote(checkpoint.directory) or checkpoint.soundness.is_damaged:
        return Sample()
    # The time tells one save of a name from the next.
    return _sample(Checkpoint(*checkpoint[:4], directory_id=checkpoint.directory_id,
                              format=checkpoint.format, time=checkpoint.time))


@functools.lru_cache(32)
def _sample(checkpoint: Checkpoint) -> Sample:
    with_nan, scalars = set(), set()
    try:
        tensors = formats.of(checkpoint).floats(checkpoint)
        count = min(len(tensors), _MOST_TENSORS)
        tensors = [tensors[index * len(tensors) // count] for index in range(count)]
        by_file = sorted(tensors, key=lambda tensor: (tensor.path, tensor.offset))
        for path, inside in itertools.groupby(by_file, key=lambda tensor: tensor.path):
            with storage.reading(path) as read:
                for tensor in filter(functools.partial(_has_nan, read), inside):
                    with_nan.add(tensor.name)
                    if tensor.size == struct.calcsize(_KINDS[tensor.kind][0]):
                        scalars.add(tensor.name)
    except Exception:  # A failure to sample must not fail a save, and h5py raises many kinds.
        return Sample()
    names = frozenset(tensor.name for tensor in tensors)
    return Sample(frozenset(with_nan), names - with_nan, frozenset(scalars))


def _has_nan(read: storage.Read, tensor: Tensor) -> bool:
    data = read(tensor.offset, min(tensor.size, _AT_EACH_END))
    rest = min(tensor.size - len(data), _AT_EACH_END)
    if rest > 0:
        data += read(tensor.offset + tensor.size - rest, rest)
    code, infinity = _KINDS[tensor.kind]
    width = struct.calcsize(code)
    if not _LAST_BYTE_OF_A_NAN.search(data[width - 1::width]):  # Nearly always, and far quicker.
        return False
    without_sign = (1 << 8 * width - 1) - 1
    return any(bits & without_sign > infinity for (bits,) in struct.iter_unpack(code, data))
