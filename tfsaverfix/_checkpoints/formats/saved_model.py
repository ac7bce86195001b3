"""A SavedModel folder, as Keras 2's ModelCheckpoint writes. Only a limit ever deletes one."""
from typing import Dict, List

from ..._files import paths, storage
from .. import record
from ..record import MISSING, Checkpoint, Progress, Soundness, damaged
from . import bundle
from .base import Entries, Files, Format, Tensor

GRAPH = "saved_model.pb"
_OWN_FILES = ("keras_metadata.pb", "fingerprint.pb", GRAPH)
_OWN_FOLDERS = ("variables", "assets")


class SavedModel(Format):
    def is_at(self, checkpoint: Checkpoint) -> bool:
        return storage.exists(paths.join(checkpoint.prefix, GRAPH))

    def gather(self, entries: Entries) -> Dict[str, Files]:
        return {}

    def files(self, checkpoint: Checkpoint) -> List[str]:
        """What else the folder holds stays, and so does the folder then."""
        present = set(storage.names(checkpoint.prefix))
        inside = [f"{folder}/{name}" for folder in _OWN_FOLDERS if folder in present
                  for name in [*storage.names(paths.join(checkpoint.prefix, folder)), ""]]
        inside += [name for name in _OWN_FILES if name in present]
        if present.issubset(_OWN_FILES + _OWN_FOLDERS):
            inside.append("")
        return [f"{checkpoint.name}/{name}" for name in inside]

    def check(self, checkpoint: Checkpoint) -> Soundness:
        graph = storage.info(paths.join(checkpoint.prefix, GRAPH))
        if graph is None or not graph.size:
            return damaged(f"it has no {GRAPH}") if storage.names(checkpoint.prefix) else MISSING
        return bundle.Bundle().check(_variables(checkpoint))

    def check_data(self, checkpoint: Checkpoint, progress: Progress) -> Soundness:
        return bundle.Bundle().check_data(_variables(checkpoint), progress)

    def floats(self, checkpoint: Checkpoint) -> List[Tensor]:
        return bundle.Bundle().floats(_variables(checkpoint))

    def read_note(self, checkpoint: Checkpoint) -> bytes:
        return bundle.Bundle().read_note(_variables(checkpoint))

    def write_note(self, checkpoint: Checkpoint, note: bytes) -> None:
        bundle.Bundle().write_note(_variables(checkpoint), note)


def _variables(checkpoint: Checkpoint) -> Checkpoint:
    return record.named(paths.join(checkpoint.prefix, "variables"), "variables")


