"""Where a listed prefix led when it was listed, and how to get there now."""
import contextlib
from typing import Dict, NamedTuple, Optional, Sequence, Tuple

from .._checkpoints import formats
from .._checkpoints.record import Checkpoint
from .._files import Info, paths, storage
from .._files.folder import Folder

Entry = Tuple[str, float]  # A prefix as the user spelled it, and when it was saved.


class Place(NamedTuple):
    checkpoint: Checkpoint
    marker: Optional[Info]  # An inode number may be used again, or change with a new mount.
    written: bool = False  # By this owner, and not only listed.
    companions: Optional[Tuple[str, ...]] = None  # The suffixes of its other files, if known.
    spared_for: str = ""  # The reason that was last logged for keeping it beyond the limit.
    whole_files: Optional[Dict[str, Info]] = None  # As they were when it was last found whole.


def of(entries: Sequence[Entry], kind: Optional[str] = None) -> Dict[str, Place]:
    """What each prefix means now."""
    checkpoints = formats.locate_all(prefix for prefix, _ in entries)
    return {prefix: now(checkpoint._replace(time=time, kind=kind))
            for (prefix, time), checkpoint in zip(entries, checkpoints)}


def now(checkpoint: Checkpoint) -> Place:
    checkpoint.folder.real_path()
    return Place(checkpoint, marker(checkpoint))


def marker(checkpoint: Checkpoint) -> Optional[Info]:
    try:
        return None if paths.is_remote(checkpoint.directory) else formats.fingerprint(checkpoint)
    except OSError:
        return None


def examined(place: Place) -> Place:
    checkpoint, files = place.checkpoint, None
    if checkpoint.folder.is_local:
        with contextlib.suppress(OSError):
            files = storage.infos(checkpoint.directory, formats.files(checkpoint))
    checkpoint = formats.checked(checkpoint)
    return place._replace(checkpoint=checkpoint,
                          whole_files=files if checkpoint.soundness.is_whole else None)


def is_as_it_was(place: Place) -> bool:
    """Whether it is still whole, judging by the sizes and times of its files."""
    before = place.whole_files
    try:
        return before is not None and before == storage.infos(place.checkpoint.directory, before)
    except OSError:
        return False


def is_in(place: Place, directory: str) -> bool:
    """Whether the directory has the very checkpoint that was listed, or an exact copy."""
    return place.marker is not None and marker(place.checkpoint.spelled(directory)) == place.marker


def followed(place: Place, now: Folder, saved: Checkpoint) -> Optional[Place]:
    """Where the checkpoint is, now that its spelling leads elsewhere. None if it is given up."""
    step = place.checkpoint.step
    counts_on = saved.step is not None and step is not None and saved.step > step
    folder = place.checkpoint.folder.follow(
        now, saved.folder, lambda directory: is_in(place, directory), counts_on)
    if folder is None:
        return None
    folder.real_path()
    return place._replace(checkpoint=place.checkpoint._replace(folder=folder))
