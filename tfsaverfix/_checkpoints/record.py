"""The one record that describes a checkpoint, for the import and the commands alike."""
from typing import Callable, Dict, Hashable, Iterable, List, NamedTuple, Optional, Tuple

from .._files import paths
from . import naming

# Formats. A temporary is what an unfinished save leaves.
BUNDLE, V1, KERAS, SAVED_MODEL, TEMPORARY = "V2", "V1", "Keras", "SavedModel", "temporary"
# What the state files say of a checkpoint.
LATEST, LISTED, UNLISTED = "latest", "listed", "unlisted"
# How deep a check of soundness goes.
INDEX, DATA = "index", "data"

Key = Tuple[Optional[Hashable], str]  # Equal for all spellings of one checkpoint.
Progress = Callable[[int], object]  # Is told of each count of bytes read.


class Soundness(NamedTuple):
    verdict: str  # "whole", "damaged", "missing" or "unchecked".
    problem: str = ""  # In words, for a person.
    error: Optional[OSError] = None  # What stopped the check.
    is_suspect: bool = False  # Only its neighbour suggests damage, so it neither goes nor counts.

    @property
    def is_whole(self) -> bool:
        return self.verdict == "whole"

    @property
    def is_damaged(self) -> bool:
        return self.verdict == "damaged"

    @property
    def is_unchecked(self) -> bool:
        return self.verdict == "unchecked"

    @property
    def may_load(self) -> bool:
        """What could not be checked is given the benefit of the doubt."""
        return self.verdict in ("whole", "unchecked") and not self.is_suspect


WHOLE = Soundness("whole")
MISSING = Soundness("missing", "it has no files")
NOT_LOOKED_AT = Soundness("unchecked")
OTHER_FILE = Soundness("unchecked", "it is no checkpoint")  # A data set in HDF5, for instance.


def damaged(problem: str) -> Soundness:
    return Soundness("damaged", problem)


def unchecked(problem: str, error: Optional[OSError] = None) -> Soundness:
    return Soundness("unchecked", problem, error)


class Checkpoint(NamedTuple):
    """A prefix taken literally, and what is known of it so far. Its files need not exist."""

    directory: str  # In the caller's spelling.
    name: str
    series: str
    step: Optional[int]
    home: Optional[Hashable] = None  # The directory's identity when the record was made.
    format: Optional[str] = None  # None leaves it to the files on disk.
    time: float = 0
    size: int = 0
    files: Tuple[str, ...] = ()  # In the order to delete them. Empty until they are looked up.
    soundness: Soundness = NOT_LOOKED_AT
    stamp: int = 0  # Of its files in a listing. It differs once one of them is written.
    role: str = UNLISTED
    rank: int = 0  # Its place on the state files' lists, from 1. The latest has the highest.
    pinned: bool = False
    protection: Optional[str] = None  # Why no rule may delete it.

    @property
    def prefix(self) -> str:
        return paths.join(self.directory, self.name)

    @property
    def stem(self) -> str:
        """The name without a V1 shard pattern."""
        return naming.split_shard_pattern(self.name)[0] if "?" in self.name else self.name

    @property
    def key(self) -> Key:
        return key(self.home, self.name)

    def path(self, name: str) -> str:
        """The path of a file in the same directory."""
        return paths.join(self.directory, name)

    def shares_series_with(self, other: "Checkpoint") -> bool:
        """A name with no step is a series of its own."""
        return self.series == other.series and (self.step is None) == (other.step is None)


def key(home: Optional[Hashable], name: str) -> Key:
    return home, paths.fold_case(name)


def named(directory: str, name: str, home: Optional[Hashable] = None) -> Checkpoint:
    series, step = naming.series_and_step(name)
    return Checkpoint(directory, name, series, step, home)


def at(prefixes: Iterable[str]) -> List[Checkpoint]:
    """Records that know their directory. Each directory is asked once, since a list may be long."""
    places = [paths.split(prefix) for prefix in prefixes]
    homes = {directory: paths.identity(directory) for directory in {place[0] for place in places}}
    return [named(directory, name, homes[directory]) for directory, name in places]


def by_series(checkpoints: Iterable[Checkpoint]) -> List[List[Checkpoint]]:
    """Each series, by step. What has no step comes first."""
    groups: Dict[str, List[Checkpoint]] = {}
    for checkpoint in checkpoints:
        groups.setdefault(checkpoint.series, []).append(checkpoint)
    return [sorted(groups[name], key=lambda one: -1 if one.step is None else one.step)
            for name in sorted(groups)]
