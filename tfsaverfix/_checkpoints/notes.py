"""The note in which ModelCheckpoint records what it knew when it wrote a checkpoint."""
import json
import math
from typing import NamedTuple, Optional

NAME = "tfsaverfix"  # Of its version's key, of its HDF5 attribute, and the suffix of its own file.
LARGEST = 4096  # Bytes.
_VERSION = 1
_COUNTS = range(1 << 63)
_KINDS = {"template": (str,), "epoch": (int,), "batch": (int, type(None)), "time": (int, float),
          "monitor": (str,), "mode": (str, type(None)), "value": (int, float, type(None)),
          "run": (str, type(None))}


class Note(NamedTuple):
    template: str  # The callback's, without its directory.
    epoch: int  # From 1, as in the file's name. So is the batch.
    batch: Optional[int]
    time: float
    monitor: str
    mode: Optional[str]  # "min" or "max".
    value: Optional[float]  # None unless it was logged, and finite.
    run: Optional[str] = None  # It is new at epoch 0, and a resumed callback goes on with it.
    margin: float = 0  # How far off the value may be, if it was read from a name. It is not stored.

    @property
    def loss(self) -> Optional[float]:
        """The value, signed so that lower is better."""
        if self.value is None or self.mode is None:
            return None
        return self.value if self.mode == "min" else -self.value


def serialize(note: Note) -> bytes:
    fields = {NAME: _VERSION, **{name: getattr(note, name) for name in _KINDS}}
    return json.dumps(fields).encode("ascii")


def parse(data: bytes) -> Optional[Note]:
    """None for a note that is garbled, too large or of another version."""
    try:
        fields = json.loads(data.decode("utf-8")) if len(data) <= LARGEST else {}
        if fields[NAME] != _VERSION:
            return None
        if any(type(fields[name]) not in kinds for name, kinds in _KINDS.items()):
            return None
        note = Note(**{name: fields[name] for name in _KINDS})
        is_finite = math.isfinite(note.time) and math.isfinite(note.value or 0)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
    is_countable = note.epoch in _COUNTS and (note.batch or 0) in _COUNTS
    return note if is_finite and is_countable and note.mode in ("min", "max", None) else None
