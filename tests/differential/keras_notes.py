"""Finds the note in a checkpoint's bytes, and says what it should hold."""
import json
import os
import re

# Neither a zip comment nor an HDF5 attribute is compressed.
_START = re.compile(rb'\{"tfsaverfix":')


def note_in(data):
    start = _START.search(data)
    if not start:
        return None
    return json.JSONDecoder().raw_decode(data[start.start():].decode("latin-1"))[0]


def wrong_fields(note, save):
    epoch, batch = save.place
    due = {"template": os.path.basename(save.callback.template), "epoch": epoch,
           "batch": batch or None, "monitor": save.callback.monitor,
           "value": save.score if save.has_score else None, "best_only": save.callback.best_only}
    if save.best_count:
        due["best_count"] = save.best_count
    if save.has_score:
        due.update(mode=save.callback.mode, is_mode_known=save.callback.is_mode_known)
    return {name: note.get(name) for name, value in due.items() if note.get(name) != value}
