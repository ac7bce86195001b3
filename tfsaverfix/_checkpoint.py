"""Which files make one checkpoint, and the one function that deletes."""
import re
from typing import Dict, Iterable, List, NamedTuple, Optional, Set, Tuple

from . import _paths, _storage

V1, V2 = 1, 2  # As in TensorFlow's SaverDef.
INDEX = ".index"
DATA_SHARD = re.compile(r"(.*)\.data-([0-9]{5})-of-([0-9]{5})", re.S)
V1_SHARD = re.compile(r"(.*)-([0-9]{5})-of-([0-9]{5})", re.S)

# The one pattern that a prefix may hold: a sharded V1 save returns it.
_V1_SHARDS = re.compile(r"-\?{5}-of-([0-9]{5}|\?{5})\Z")
_STEP = re.compile(r"(.*)-([0-9]+)", re.S)
# An index and a V1 file are sorted string tables, which end with this number.
_TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
# An index opens with an empty key, the header's length, then num_shards as a protobuf varint.
_INDEX_HEADER = re.compile(rb"\x00\x00[\x02-\x7f]\x08([\x80-\xff]{0,2}[\x00-\x7f])")
# A V1 file opens likewise, but with a protobuf submessage.
_V1_HEADER = re.compile(rb"\x00\x00[\x80-\xff]{0,4}[\x00-\x7f]\x0a")


class Checkpoint(NamedTuple):
    """A prefix taken literally, in a resolved directory. Its files need not exist."""

    directory: str
    name: str

    @property
    def prefix(self) -> str:
        return _paths.join(self.directory, self.name)

    @property
    def stem(self) -> str:
        """The name without a V1 shard pattern."""
        return split_shard_pattern(self.name)[0]

    @property
    def series(self) -> str:
        return series_and_step(self.stem)[0]

    def path(self, name: str) -> str:
        return _paths.join(self.directory, name)


def locate(prefix: _paths.AnyPath) -> Checkpoint:
    directory, name = _paths.split(_paths.text(prefix))
    checkpoint = Checkpoint(_paths.resolve(directory), name)
    # A Saver writes "scheme://run//model" as "run/model", beside the state file that names it.
    if _paths.is_remote(directory) and checkpoint.directory.endswith("/"):
        tidied = Checkpoint(*_paths.split(_paths.tidy(checkpoint.prefix)))
        if not exists(checkpoint) and exists(tidied):
            return tidied
    return checkpoint


def split_shard_pattern(prefix: str) -> Tuple[str, str]:
    pattern = _V1_SHARDS.search(prefix)
    return (prefix[:pattern.start()], pattern.group()) if pattern else (prefix, "")


def series_and_step(stem: str) -> Tuple[str, Optional[int]]:
    """("model-", 7) for "model-7". A name with no step is a series of its own."""
    stepped = _STEP.fullmatch(stem)
    return (stepped.group(1) + "-", int(stepped.group(2))) if stepped else (stem, None)


def marker(checkpoint: Checkpoint) -> Optional[str]:
    """The path of the file by which TensorFlow holds that the checkpoint exists."""
    if _storage.exists(checkpoint.prefix + INDEX):
        return checkpoint.prefix + INDEX
    return next(filter(_storage.exists, map(checkpoint.path, _v1_files(checkpoint))), None)


def exists(checkpoint: Checkpoint) -> bool:
    return marker(checkpoint) is not None


def mtime(checkpoint: Checkpoint) -> Optional[float]:
    """None if the checkpoint does not exist."""
    path = marker(checkpoint)
    found = _storage.info(path, follow_links=True) if path else None
    return found.mtime if found else None


def any_file(checkpoint: Checkpoint) -> Optional[_storage.Info]:
    """Of the index, or else of a shard. One that a kill left half deleted still has a file."""
    names = reversed(files(checkpoint, version_on_disk(checkpoint)))
    return next(filter(None, (_storage.info(checkpoint.path(name)) for name in names)), None)


def is_whole(checkpoint: Checkpoint) -> bool:
    """Whether the index is complete and every shard is there, not all empty. Reads no tensor."""
    if is_table(checkpoint.prefix + INDEX):
        shards = _data_shards(checkpoint)
    elif version_on_disk(checkpoint) == V1:
        shards = _v1_files(checkpoint)
    else:
        return False
    found = [_storage.info(checkpoint.path(name), follow_links=True) for name in shards]
    return None not in found and any(shard and shard.size for shard in found)


def is_table(path: str) -> bool:
    """Whether the file is an index or a V1 file that was written to its end."""
    found = _storage.info(path, follow_links=True)
    if found is None or found.size < len(_TABLE_MAGIC):
        return False
    try:
        return _storage.read(path, 8, found.size - 8) == _TABLE_MAGIC
    except _storage.MISSING + (IsADirectoryError,):
        return False


def is_v1_file(path: str) -> bool:
    """False for other tables, such as a renamed copy of an index."""
    return is_table(path) and _V1_HEADER.match(_storage.read(path, 8)) is not None


def version_on_disk(checkpoint: Checkpoint) -> int:
    if checkpoint.stem != checkpoint.name:
        return V1
    if not _storage.exists(checkpoint.prefix + INDEX) and is_table(checkpoint.prefix):
        return V1
    return V2


def files(checkpoint: Checkpoint, version: int, suffixes: Iterable[str] = (),
          stale_counts: Iterable[int] = ()) -> List[str]:
    """The names of the checkpoint's files, in the order to delete them. Some may not exist.

    `suffixes` adds companions such as the meta graph. `stale_counts` adds the shards that an
    earlier save under the same name left, if it had one of these counts.
    """
    companions = [checkpoint.stem + "." + suffix for suffix in suffixes]
    if version != V2:
        return companions + _v1_files(checkpoint)
    shards = _data_shards(checkpoint)
    for count in stale_counts:
        stale = _shard_names(checkpoint.name + ".data", count)
        if stale and stale[0] not in shards and _storage.exists(checkpoint.path(stale[0])):
            shards += stale
    # The index goes last, so that an interrupted deletion still knows its shards.
    return companions + shards + [checkpoint.name + INDEX]


def shard_counts(names: Iterable[str]) -> Set[int]:
    """The sizes of the sets of data shards among these file names."""
    shards = (DATA_SHARD.fullmatch(name) for name in names if ".data-" in name)
    return {int(shard.group(3)) for shard in shards if shard}


def _data_shards(checkpoint: Checkpoint) -> List[str]:
    """The index says how many shards there are, which saves listing a crowded directory."""
    try:
        header = _INDEX_HEADER.match(_storage.read(checkpoint.prefix + INDEX, 16))
    except _storage.FAILURES:
        header = None
    if header is None:
        return _shards_by_listing(checkpoint.directory, checkpoint.name + ".data")
    count = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header.group(1)))
    return _shard_names(checkpoint.name + ".data", count)


def _v1_files(checkpoint: Checkpoint) -> List[str]:
    stem, pattern = split_shard_pattern(checkpoint.name)
    if not pattern:
        return [stem] if stem not in ("", ".", "..") else []
    if pattern.endswith("?"):
        return _shards_by_listing(checkpoint.directory, stem)
    return _shard_names(stem, int(pattern[-5:]))


def _shard_names(stem: str, count: int) -> List[str]:
    return ["%s-%05d-of-%05d" % (stem, shard, count) for shard in range(count)]


def _shards_by_listing(directory: str, stem: str) -> List[str]:
    """Every set of shards of which at least one is there."""
    shards = (V1_SHARD.fullmatch(name) for name in _storage.names(directory)
              if name.startswith(stem))
    counts = {int(shard.group(3)) for shard in shards if shard and shard.group(1) == stem}
    return [name for count in sorted(counts) for name in _shard_names(stem, count)]


def delete(directory: str, names: Iterable[str]) -> Dict[str, Exception]:
    """Deletes files by their literal names. Returns those that stay, each with the cause.

    The guard: nothing outside the resolved directory goes, and nothing through a link.
    """
    failures: Dict[str, Exception] = {}
    safe: Dict[str, bool] = {}
    inside = _paths.join(directory, "")
    for name in names:
        folder = name.rpartition("/")[0]
        if folder not in safe:
            parent = inside + folder if folder else directory
            safe[folder] = ".." not in folder.split("/") and _paths.resolve(parent) == parent
        if not safe[folder]:
            failures[name] = OSError("its path leads through a link, or out of the directory")
            continue
        try:
            _storage.remove(inside + name)
        except _storage.MISSING:
            pass
        except _storage.FAILURES as error:
            failures[name] = error
    return failures
