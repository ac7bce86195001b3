"""The package's own look-up, which knows every format and needs no state file."""
import contextlib
import os
from typing import Dict, Iterator, List, Optional

from .._files import paths, storage
from .._log import warn, warn_once
from . import formats, inventory, listing, record, resuming, series, state
from .formats import keras
from .record import TEMPORARY, Checkpoint, Key


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except state.Unusable as error:  # A ValueError, which any process can unpickle.
        raise ValueError(str(error)) from None


@_plain_errors()
def latest(path: paths.AnyPath, wanted: Optional[str]) -> Optional[str]:
    directory = paths.text(path)
    named = _latest_by_state_file(directory)
    if named and wanted is None:
        _warn_of_a_newer_keras_file(directory, named)
        return named
    followed = paths.split(paths.as_the_system_reads(paths.join(directory, "x")))[0]
    is_for_keras = ".." in directory and any(
        name.endswith(keras.SUFFIXES) for name in storage.names(followed))
    try:
        (found,) = inventory.take(followed if is_for_keras else directory, recursive=False,
                                  tolerant=True).directories
    except storage.MISSING:
        return None
    if found.state_file and found.state_file.problem and found.state_file.latest:
        resuming.load(directory)  # It may name a checkpoint that a person chose, so this raises.
    checkpoints = [one for one in found.checkpoints if one.files and one.format != TEMPORARY]
    if wanted is not None:
        regrouped = series.assigned(checkpoints, [wanted])
        checkpoints = [one for one in regrouped if one.series == wanted]
        if regrouped and not checkpoints:
            warn("%s has no series %s; it has: %s", directory, wanted,
                 series.listed(one.series for one in regrouped))
    if named and formats.locate(named).key in {one.key for one in checkpoints}:
        return named
    return _newest(directory, checkpoints)


def _warn_of_a_newer_keras_file(directory: str, named: str) -> None:
    """As after a move from Keras 2, which wrote a state file, to Keras 3."""
    names = [name for name in storage.names(directory) if name.endswith(keras.SUFFIXES)]
    marker = formats.marker_info(formats.locate(named)) if names else None
    newer = [name for name, info in storage.infos(directory, names).items()
             if marker and info.mtime > marker.mtime]
    if newer:
        warn_once("the state file names %s, although %s is newer. Pass series= to choose",
                  named, os.path.join(directory, max(newer)))


def _latest_by_state_file(directory: str) -> Optional[str]:
    try:
        found = resuming.load_for_resuming(directory)
    except state.Garbled:
        return None
    return found.latest if found and resuming.may_load(found.latest) else None


def _newest(directory: str, checkpoints: List[Checkpoint]) -> Optional[str]:
    usable = record.by_series(one for one in checkpoints if one.soundness.may_load)
    if len(usable) > 1:
        raise ValueError(f"{directory} holds several series, and no state file names the latest: "
                         f"{series.listed(one[0].series for one in usable)}. Pass one as series=")
    newest = series.in_order_of_saving(usable[0])[-1] if usable else None
    for one in checkpoints:
        if not one.soundness.may_load and (newest is None or (one.step or 0) > (newest.step or 0)):
            warn("passing over %s: %s", one.prefix, one.soundness.problem)
    return os.path.join(directory, newest.name) if newest else None


@_plain_errors()
def all_checkpoints(path: paths.AnyPath, name: Optional[str], unlisted: bool
                    ) -> Optional[List[str]]:
    """The listed checkpoints that exist, each once."""
    found = resuming.load(paths.text(path), name)
    if found is None:
        return None
    existing: Dict[Key, str] = {}
    for prefix in dict.fromkeys(found.entries):
        checkpoint = formats.locate(prefix)
        if formats.exists(checkpoint):
            existing.setdefault(checkpoint.key, prefix)
        else:
            warn("the listed checkpoint %s is missing", prefix)
    return _with_unlisted(existing, found.latest) if unlisted else list(existing.values())


def _with_unlisted(listed: Dict[Key, str], latest_prefix: str) -> List[str]:
    """Each goes before the first listed one of its series that has a higher step."""
    on_disk = listing.series_of(formats.locate(latest_prefix))
    steps = {one.key: one.step or 0 for one in on_disk}
    waiting = [one for one in reversed(on_disk) if one.soundness.is_whole and one.key not in listed]
    folder = paths.split(latest_prefix)[0]
    merged = []
    for key, prefix in listed.items():
        while waiting and key in steps and steps[waiting[-1].key] <= steps[key]:
            merged.append(paths.join(folder, waiting.pop().name))
        merged.append(prefix)
    return merged + [paths.join(folder, one.name) for one in reversed(waiting)]
