"""A series with a folder for each step, as in "epoch_{epoch}/model.keras". Prune sees none."""
import collections
import contextlib
import re
from typing import Dict, Iterator, List, Optional, Tuple

from .._files import paths, storage
from . import guessing, inventory, record, scan, series
from .inventory import Directory
from .notes import Note
from .record import Checkpoint

# "fold_2", "batch_32" and "epochs_10" are runs, and a longer bare number is a date.
_STEP = re.compile(r"(?:(?<![a-z])(?:e|ep|epoch|episode|step|it|iter|iteration|cp|ckpt|chkpt"
                   r"|checkpoint|snapshot)[-_.= ]?|^(?=[0-9]{1,7}(?:\Z|[-_][^0-9]|[-_][0-9]+\.)))"
                   r"([0-9]+)", re.I)
_DIGITS = re.compile(r"[0-9]+")

Span = Tuple[int, int]  # Where the step stands in a folder's name.


def included(directory: Directory, wanted: Optional[str] = None) -> Directory:
    """Adds the checkpoints in step folders, unless the directory has a series of its own."""
    if wanted is not None and "/" in wanted:
        found = list(_fitting(directory, series.template(wanted)))
    elif any(checkpoint.step is not None and not checkpoint.series.of_exports
             and (checkpoint.soundness.may_load or "/" in checkpoint.series.name)
             for checkpoint in directory.checkpoints):
        return directory
    else:
        found = _guessed(directory)
    if not found:
        return directory
    found = scan.compared(record.by_series(found))
    return directory._replace(checkpoints=directory.checkpoints + found)


def _fitting(directory: Directory, template: series.Series) -> Iterator[Checkpoint]:
    folders = series.template(template.name.partition("/")[0])
    for folder in filter(folders.fields_in, directory.subfolders):
        for checkpoint in _inside(directory, folder):
            membership = template.membership_of(f"{folder}/{checkpoint.name}")
            if membership:
                yield checkpoint.placed(membership)


def _guessed(directory: Directory) -> List[Checkpoint]:
    found: Dict[str, Checkpoint] = {}
    spans = {}
    for folder, span in _step_folders(directory).items():
        inside = _inside(directory, folder)
        if len(record.by_series(inside)) == len(inside):  # Else the folder holds a whole run.
            for checkpoint in inside:
                name = f"{folder}/{checkpoint.name}"
                found[name], spans[name] = checkpoint, span
    guesses = guessing.guess(found)
    for name, (start, end) in spans.items():
        step = int(name[start:end])
        if name not in guesses or guesses[name][1] != step:
            guesses[name] = series.template(name[:start] + series.STEP + name[end:]), step, 0
    return [checkpoint.placed(guesses[name]) for name, checkpoint in found.items()]


def _step_folders(directory: Directory) -> Dict[str, Span]:
    """The folders whose names say that they are steps, or whose checkpoints' notes do."""
    exports = {checkpoint.name for checkpoint in directory.checkpoints}
    found = {}
    alike: Dict[Tuple[str, ...], List[str]] = collections.defaultdict(list)
    for folder in [name for name in directory.subfolders if name not in exports]:
        step = _STEP.search(folder)
        if step:
            found[folder] = step.span(1)
        elif _DIGITS.search(folder):
            alike[guessing.skeleton(folder)].append(folder)
    for folders in alike.values():
        place = _place_of_the_epoch(directory, sorted(folders, key=lambda name: (len(name), name)))
        for folder in folders if place is not None else []:
            for number in list(_DIGITS.finditer(folder))[place:][:1]:
                found[folder] = number.span()
    return found


def _place_of_the_epoch(directory: Directory, folders: List[str]) -> Optional[int]:
    """Which number in the names is the epoch, if the notes in the first two are of one run."""
    runs, places = set(), []
    for folder in folders[:2] if folders[1:] else []:
        noted: List[Note] = []
        with contextlib.suppress(PermissionError):  # It may be anybody's.
            noted = [one.note for one in _inside(directory, folder) if one.note]
        if not noted:
            return None
        runs.add(noted[0].run)
        places.append({place for place, number in enumerate(_DIGITS.findall(folder))
                       if int(number) == noted[0].epoch})
    return min(places[0] & places[1], default=None) if len(runs) == 1 else None


def _inside(directory: Directory, folder: str) -> List[Checkpoint]:
    try:
        found = scan.read(inventory.stored_path(directory.shown(folder)), 1).checkpoints
    except storage.MISSING:  # A job has just deleted it.
        return []
    if directory.is_pinned or paths.fold_case(folder) in directory.pins:
        return [checkpoint._replace(pinned=True) for checkpoint in found]
    return found
