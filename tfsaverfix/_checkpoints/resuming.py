"""Which checkpoint a job should go on from."""
import os
from typing import Optional

from .._files import paths, quoting
from .._log import warn
from . import formats, listing, record, relocation, soundness, state
from .record import MISSING, Checkpoint
from .state import State

_REREADS = 10


def load(directory: str, name: Optional[str] = None,
         newest: Optional[int] = None) -> Optional[State]:
    """The state, with each entry turned into a prefix that can be used from here.

    `newest` cuts the list down to so many entries.
    """
    path = os.path.join(directory, name or state.DEFAULT_NAME)
    try:
        written = state.read(_as_stored(path))
    except state.Unusable as error:
        raise type(error)(f"cannot use the state file {path}: {error}. To rebuild "
                          f"{state.DEFAULT_NAME}, run: {command('repair', directory)}") from None
    if written is None:
        return None
    if newest:
        written = State(written.latest, written.listed[-newest:])
    meaning = relocation.prefixes(directory, written)
    return written._replace(latest=meaning[written.latest],
                            listed=tuple(meaning[entry] for entry in written.listed))


def named_latest(directory: str, name: Optional[str] = None,
                 newest: Optional[int] = None) -> Optional[Checkpoint]:
    """What the state file names as the latest, whole or not. None without a usable state file."""
    try:
        found = load(directory, name, newest)
    except state.Unusable:
        return None
    return formats.locate(found.latest) if found else None


def _as_stored(path: str) -> str:
    directory, name = paths.split(path)
    return paths.join(paths.as_stored(directory), name)


def command(name: str, directory: str) -> str:
    return f"tfsaverfix {name} {quoting.quoted(directory or os.curdir)}"


def load_for_resuming(directory: str, name: Optional[str] = None) -> Optional[State]:
    """As load, but a damaged latest gives way to the newest checkpoint that is whole."""
    found = load(directory, name)
    for _ in range(_REREADS):
        if found is None:
            return None
        latest = soundness.checked(formats.locate(found.latest))
        if latest.soundness.may_load:
            return found
        # A running job may have moved on, and deleted it, since the state was read.
        again = load(directory, name)
        if again == found:
            return _fall_back(found, latest)
        found = again
    return found


def _fall_back(found: State, latest: Checkpoint) -> State:
    # TensorFlow always lists the latest last. Any other latest was typed by hand, and stands.
    if found.listed[-1:] != (found.latest,):
        if latest.soundness.is_damaged:
            warn("the state file names %s, which cannot be restored: %s",
                 found.latest, latest.soundness.problem)
        return found
    earlier = found.listed[:-1]
    # A latest with no files and an unknown series is a typo. Do not guess what was meant.
    is_typo = latest.soundness is MISSING and not any(
        map(latest.shares_series_with, record.at(earlier)))
    substitute = None if is_typo else next(filter(may_load, reversed(earlier)), None)
    substitute = substitute or _highest_whole_below(latest)
    if substitute:
        warn("the newest checkpoint %s cannot be restored: %s; using %s instead",
             found.latest, latest.soundness.problem, substitute)
    elif latest.soundness.is_damaged:
        warn("the newest checkpoint %s cannot be restored: %s; and no earlier one is whole",
             found.latest, latest.soundness.problem)
    return found._replace(latest=substitute or found.latest)


def _highest_whole_below(latest: Checkpoint) -> Optional[str]:
    """On the disk, whether listed or not."""
    try:
        on_disk = listing.series_of(latest)
    except OSError:
        return None
    # A series that is only guessed counts if the latest itself is there, and so no typo.
    step = next((one.step for one in on_disk if one.name == latest.name), latest.step)
    below = [one for one in on_disk if one.soundness.is_whole
             and one.step is not None and step is not None and one.step < step]
    return below[-1].prefix if below else None


def may_load(prefix: str) -> bool:
    return soundness.may_load(formats.locate(prefix))
