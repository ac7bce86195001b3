"""The best checkpoint of an earlier `fit`, which is set aside before a worse one replaces it."""
import os
import re
import shutil
from typing import Callable, Optional

from .._checkpoints import formats, notes, pins
from .._checkpoints.notes import Note
from .._checkpoints.record import Checkpoint
from .._files import durable, paths, replace, storage
from . import executor, rules

_FIELD = re.compile(r"\{[^{}]*\}")


def keep_if_better(old: Checkpoint, new: Note, is_related: Callable[[Note], bool]) -> Optional[str]:
    """Sets `old` aside if it beats the save that will replace it. Returns a warning."""
    note = formats.read_note(old) if old.folder.is_local else None
    if note is None or not note.beats(new) or not is_related(note):
        return None
    if not formats.check(old).is_whole:  # Ctrl-C can leave an archive with only its note.
        return None
    aside = _beside(old, new)
    start = f"{old.prefix}, with {note.monitor} {note.value:g}, is replaced by a worse checkpoint"
    if aside.kind is not None:
        rival = _note_of(aside, new)
        if rival and rival.is_comparable_to(note) and not note.beats(rival):
            return None
        if rival is None or pins.is_pinned(aside):
            return f"{start}. It cannot be set aside, since {aside.prefix} has to stay"
    try:
        _copy(old, aside)
    except OSError as error:
        return f"{start}. It cannot be set aside: {storage.cause(error)}"
    return (f"{start}, so it stays as {aside.prefix} until it is beaten. To go on from its score, "
            "pass initial_value_threshold to ModelCheckpoint")


def drop_if_beaten(saved: Checkpoint, new: Note) -> None:
    if not saved.folder.is_local:
        return
    aside = _beside(saved, new)
    note = _note_of(aside, new) if aside.kind else None
    if note and new.beats(note):
        doomed = aside._replace(files=tuple(formats.files(aside)))
        plan = rules.plan([doomed], [], "it has been beaten", [pins.reason_to_keep])
        executor.execute([*plan, rules.Decision(formats.checked(saved), True, "the best")])


def _beside(checkpoint: Checkpoint, note: Note) -> Checkpoint:
    """Returns the record for the template's file that is set aside."""
    # Each template has one such name. It ends as the template does, so that Keras loads it.
    return formats.recognise(checkpoint.path(notes.SET_ASIDE + _FIELD.sub("_", note.template)))


def _note_of(aside: Checkpoint, like: Note) -> Optional[Note]:
    """Returns its note, if it was set aside for this template and is not somebody's own."""
    note = formats.read_note(aside)
    return note if note and note.template == like.template else None


def _copy(old: Checkpoint, aside: Checkpoint) -> None:
    """Copies the checkpoint to the other name."""
    # A copy, since Keras may write in place. The original stays whole until the copy is.
    directory = os.fsdecode(paths.native(old.directory))
    with replace.temporary_folder(os.path.join(directory, old.name)) as folder:
        os.mkdir(folder)
        for name in formats.files(old):
            copy = os.path.join(folder, aside.name + name[len(old.name):])
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            if not name.endswith("/"):
                shutil.copy2(os.path.join(directory, name), copy)
                durable.sync_file(os.fsencode(copy))
        if aside.kind is not None:
            doomed = aside._replace(files=tuple(formats.files(aside)))
            executor.execute(rules.plan([doomed], [], "a better one is set aside"))
        for name in sorted(os.listdir(folder), key=lambda name: name.endswith(".index")):
            os.replace(os.path.join(folder, name), os.path.join(directory, name))
