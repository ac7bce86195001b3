"""Where a listed prefix led when it was listed, and how to get there now."""
import contextlib
from typing import Dict, Hashable, NamedTuple, Optional, Sequence, Tuple

from .._checkpoints import formats
from .._checkpoints.formats.base import Format
from .._checkpoints.record import Checkpoint
from .._files import Info, paths, storage

Entry = Tuple[str, float]  # A prefix as the user spelled it, and when it was saved.


class Place(NamedTuple):
    checkpoint: Checkpoint
    real_directory: str  # The way back to it after a chdir.
    marker: Optional[Info]  # An inode number may be used again, or change with a new mount.
    written: bool = False  # By this owner, and not only listed.
    companions: Optional[Tuple[str, ...]] = None  # The suffixes of its other files, if known.
    was_followed: bool = False  # Its spelling is then ours, and stock would never go there.
    spared_for: str = ""  # The reason that was last logged for keeping it beyond the limit.
    whole_files: Optional[Dict[str, Info]] = None  # As they were when it was last found whole.


def of(entries: Sequence[Entry], format: Optional[Format] = None) -> Dict[str, Place]:
    """What each prefix means now."""
    checkpoints = formats.locate_all(prefix for prefix, _ in entries)
    folders = {checkpoint.directory for checkpoint in checkpoints}
    real = {folder: paths.real(folder) for folder in folders}
    found = {}
    for (prefix, time), checkpoint in zip(entries, checkpoints):
        listed = checkpoint._replace(time=time, format=format)
        found[prefix] = Place(listed, real[checkpoint.directory], marker(checkpoint))
    return found


def now(checkpoint: Checkpoint) -> Place:
    return Place(checkpoint, paths.real(checkpoint.directory), marker(checkpoint))


def marker(checkpoint: Checkpoint) -> Optional[Info]:
    try:
        return None if paths.is_remote(checkpoint.directory) else formats.marker_info(checkpoint)
    except OSError:
        return None


def examined(place: Place) -> Place:
    checkpoint, files = place.checkpoint, None
    if not paths.is_remote(checkpoint.directory):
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


def is_beside(place: Place, saved: Checkpoint) -> bool:
    """Whether it is in the saved one's directory, which may have got a new inode since."""
    return place.checkpoint.directory_id == saved.directory_id or (
        place.real_directory == paths.real(saved.directory) and _holds(saved.directory, place))


def _holds(directory: str, place: Place) -> bool:
    """Whether the directory has the very checkpoint that was listed, or an exact copy."""
    return place.marker is not None and (
        marker(place.checkpoint._replace(directory=directory)) == place.marker)


def followed(place: Place, id_now: Optional[Hashable], saved: Checkpoint) -> Optional[Place]:
    """Where the checkpoint is, now that its spelling leads elsewhere. None if it is given up."""
    checkpoint = place.checkpoint
    if checkpoint.directory_id is None or _is_replaced_by_a_copy(place, saved):
        return place._replace(checkpoint=checkpoint._replace(directory_id=id_now))
    directory = _way_back(place, saved)
    if directory is not None:
        return place._replace(checkpoint=checkpoint._replace(directory=directory),
                              was_followed=True)
    # A spelling that leads nowhere harms nobody, and takes its place on the list as on stock.
    return place if id_now is None else None


def _is_replaced_by_a_copy(place: Place, saved: Checkpoint) -> bool:
    """As on a volume that was mounted again, where stock goes on deleting by the spelling."""
    # Where the job still saves to the original, an exact copy under the old name is a backup.
    return (not place.was_followed and saved.directory_id != place.checkpoint.directory_id
            and _holds(place.checkpoint.directory, place))


def _way_back(place: Place, saved: Checkpoint) -> Optional[str]:
    checkpoint = place.checkpoint
    if saved.directory_id == checkpoint.directory_id:  # It was renamed, and the job knows.
        directory = saved.directory
    elif _has_higher_step(saved, checkpoint):
        directory = place.real_directory
    else:
        return None
    is_the_same = paths.identity(directory) == checkpoint.directory_id and _holds(directory, place)
    return directory if is_the_same else None


def _has_higher_step(saved: Checkpoint, earlier: Checkpoint) -> bool:
    """A program that changes directory and counts afresh has begun another experiment."""
    return saved.step is not None and earlier.step is not None and saved.step > earlier.step
