"""Looks for NaN in a bounded sample of each tensor, and for the last checkpoint without it."""
import functools
import itertools
import re
import struct
from typing import Dict, FrozenSet, Iterable, List, NamedTuple, Optional

from .._files import storage
from . import formats
from .formats.base import Tensor
from .record import Checkpoint

_MOST_TENSORS = 4096
_ABOUT_ONE_SAVE = 1.5  # Times the newest gap, since a job may save by the clock.
_AT_EACH_END = 2048  # Bytes of a tensor.
# How struct reads a number's bits, and those of infinity. Less its sign, a NaN's are higher.
_KINDS = {"half": ("<H", 0x7C00), "bfloat16": ("<H", 0x7F80), "float": ("<I", 0x7F80 << 16),
          "double": ("<Q", 0x7FF0 << 48)}
_LAST_BYTE_OF_A_NAN = re.compile(rb"[\x7c-\x7f\xfc-\xff]")


class Sample(NamedTuple):
    """Both are empty if the checkpoint cannot be sampled. Scalars are left out."""

    with_nan: Dict[str, int]  # The size of each such tensor, by its name.
    without_nan: FrozenSet[str]


_NOTHING = Sample({}, frozenset())


class Divergence(NamedTuple):
    last_clean: Checkpoint
    tensors: FrozenSet[str]  # They have no NaN there, and have it in the newest.

    @property
    def tensor(self) -> str:
        """One to name in a message. A weight says more than its optimizer's slot."""
        return min(self.tensors, key=lambda name: ("optimizer" in name.lower(), name))


def find(newest: Checkpoint, earlier: Iterable[Checkpoint]) -> Optional[Divergence]:
    """Finds the last checkpoint before the most bytes turned NaN. Takes the others newest first.

    So the weights outweigh a metric, whichever came first. If the NaN had begun to spread one
    save before, the checkpoint before that counts.
    """
    sizes = sample(newest).with_nan
    unexplained = frozenset(sizes)
    walked = [newest]
    onsets: List[FrozenSet[str]] = [frozenset()]  # The tensors for which each is the last clean.
    for checkpoint in earlier if sizes else []:
        walked.append(checkpoint)
        onsets.append(unexplained & sample(checkpoint).without_nan)
        unexplained -= onsets[-1]
        if not unexplained:
            break
    if not any(onsets):
        return None
    chosen = max(range(len(walked)), key=lambda age: sum(sizes[name] for name in onsets[age]))
    # Steps still show the gaps that deletions have left.
    is_counted = all(one.step is not None and not one.batch for one in walked)
    moments = [(one.step or 0) if is_counted else one.time for one in walked]
    one_save = _ABOUT_ONE_SAVE * (moments[0] - moments[1])
    while any(onsets[chosen + 1:chosen + 2]) and moments[chosen] - moments[chosen + 1] <= one_save:
        chosen += 1
    return Divergence(walked[chosen], frozenset(sizes) & sample(walked[chosen]).without_nan)


def sample(checkpoint: Checkpoint) -> Sample:
    if not checkpoint.folder.is_local or checkpoint.soundness.is_damaged:
        return _NOTHING
    # The time tells one save of a name from the next.
    return _sample(Checkpoint(*checkpoint[:4], format=checkpoint.format, time=checkpoint.time))


@functools.lru_cache(32)
def _sample(checkpoint: Checkpoint) -> Sample:
    with_nan = {}
    try:
        tensors = formats.of(checkpoint).floats(checkpoint)
        count = min(len(tensors), _MOST_TENSORS)
        tensors = [tensors[index * len(tensors) // count] for index in range(count)]
        by_file = sorted(tensors, key=lambda tensor: (tensor.path, tensor.offset))
        for path, inside in itertools.groupby(by_file, key=lambda tensor: tensor.path):
            with storage.reading(path) as read:
                for tensor in filter(functools.partial(_has_nan, read), inside):
                    with_nan[tensor.name] = tensor.size
    except Exception:  # A failure to sample must not fail a save, and h5py raises many kinds.
        return _NOTHING
    names = frozenset(tensor.name for tensor in tensors)
    return Sample(with_nan, names.difference(with_nan))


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
