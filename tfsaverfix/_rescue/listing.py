"""Sorts the names in one directory into checkpoints, leftovers and other files."""
import stat
from typing import Callable, Dict, List, NamedTuple, Optional, Set, Tuple

from .. import _checkpoint, _leftovers, _paths, _storage
from .._checkpoint import Checkpoint
from .._storage import Info
from .retention import INCOMPLETE, LEFTOVER, UNLISTED, Item, by_series

_META = ".meta"
_TABLE_FOOTER_SIZE = 48
_FILE_MODES = (stat.S_IFREG, stat.S_IFLNK)


class Listing(NamedTuple):
    checkpoints: List[Item]  # Each unlisted or incomplete: no state file was read yet.
    temporaries: List[_leftovers.Temporary]
    others: Dict[str, Info]  # Files, links and folders.
    links: Set[str]


def read(directory: str, depth: int) -> Listing:
    """Names decide what is whole. The index is read too for the newest `depth` of each series."""
    others = dict(_storage.scan(directory))
    links = {name for name, info in others.items() if info.mode == stat.S_IFLNK}
    temporaries = list(filter(None, map(_leftovers.parse, others)))
    unfinished = {one.name for one in temporaries}
    bundles, rest = _group([name for name, info in others.items()
                            if info.mode in _FILE_MODES and name not in unfinished])
    checkpoints = [_v2(directory, name, files, others) for name, files in bundles.items()]
    checkpoints += _v1(directory, rest, others)
    found = []
    for series in by_series(list(filter(None, checkpoints))):
        _verify(directory, series, depth)
        found += series
    return Listing(found, temporaries, others, links)


def _group(names: List[str]) -> Tuple[Dict[str, List[str]], List[str]]:
    """The index and data shards by checkpoint name, and the remaining names."""
    bundles: Dict[str, List[str]] = {}
    rest: List[str] = []
    for name in names:
        if name.endswith(_checkpoint.INDEX):
            bundles.setdefault(name[:-len(_checkpoint.INDEX)], []).append(name)
        elif not name.endswith(_META):
            shard = _checkpoint.DATA_SHARD.fullmatch(name)
            (bundles.setdefault(shard.group(1), []) if shard else rest).append(name)
    return bundles, rest


def _v2(directory: str, name: str, files: List[str], infos: Dict[str, Info]) -> Optional[Item]:
    files.sort()  # ".data" before ".index".
    has_index = files[-1].endswith(_checkpoint.INDEX)
    shards = files[:-1] if has_index else files
    # Other programs write *.index too.
    if not shards and not _holds(_checkpoint.is_table, directory, files[0]):
        return None
    return _item(name, name, files, has_index and _has_full_set(shards), infos)


def _v1(directory: str, names: List[str], infos: Dict[str, Info]) -> List[Optional[Item]]:
    """A V1 file has no telling name, so only its content shows it to be one."""
    sets: Dict[Tuple[str, str], List[str]] = {}
    for name in names:
        if _holds(_checkpoint.is_v1_file, directory, name):
            shard = _checkpoint.V1_SHARD.fullmatch(name)
            key = (shard.group(1), "-?????-of-" + shard.group(3)) if shard else (name, "")
            sets.setdefault(key, []).append(name)
    return [_item(stem + pattern, stem, sorted(files), not pattern or _has_full_set(files), infos)
            for (stem, pattern), files in sets.items()]


def _has_full_set(shards: List[str]) -> bool:
    if shards and shards[0].endswith("-00000-of-00001"):  # Nearly always, and far quicker.
        return True
    counts = [shard[-5:] for shard in shards if shard[-14:-9] < shard[-5:]]
    return any(counts.count(count) == int(count) for count in set(counts))


def _holds(test: Callable[[str], bool], directory: str, name: str) -> bool:
    try:
        return test(_paths.join(directory, name))
    except _storage.FAILURES:
        return False


def _item(name: str, stem: str, files: List[str], whole: bool, infos: Dict[str, Info]) -> Item:
    """Takes the files out of `infos`."""
    meta = infos.get(stem + _META)
    if meta and meta.mode != stat.S_IFDIR:
        files.insert(0, stem + _META)
    sizes, mtimes, _ = zip(*map(infos.pop, files))
    series, step = series_and_step(stem)
    return Item(name, series, step, UNLISTED if whole else INCOMPLETE, files,
                sum(sizes), max(mtimes))


def series_and_step(stem: str) -> Tuple[str, Optional[int]]:
    """The series as people name it: "model" for "model-7"."""
    series, step = _checkpoint.series_and_step(stem)
    return series if step is None else series[:-1], step


def _verify(directory: str, series: List[Item], depth: int) -> None:
    torn, sound = [], 0
    for item in reversed(series):
        if sound == depth:
            break
        if item.whole and item.size >= _TABLE_FOOTER_SIZE and _checkpoint.is_whole(
                Checkpoint(directory, item.name)):
            sound += 1
        else:
            torn.append(item)
    # With no sound index to prefer, the names are all that there is to go by.
    for item in torn if sound else []:
        item.status = INCOMPLETE


def leftovers(directory: str, listing: Listing, state_names: Set[str]) -> List[Item]:
    """The temporaries that were to become a checkpoint or a state file."""
    known = {item.series for item in listing.checkpoints}
    found = []
    for temporary in listing.temporaries:
        of_state = temporary.kind == "replaced" and temporary.target in state_names
        if not of_state and temporary.series() is None:
            continue
        stem = temporary.target
        series, step = series_and_step(
            stem[:-len(_META)] if temporary.kind == "replaced" and not of_state else stem)
        try:
            leftover = _leftovers.examine(directory, temporary)
        except _storage.FAILURES:
            continue
        # Anybody may own an empty folder whose name ends in _temp.
        if leftover and (leftover.files != [temporary.name + "/"] or series in known):
            found.append(Item(temporary.name, series, step, LEFTOVER, *leftover))
    return found
