"""Sorts the names in one directory into checkpoints, temporaries and other files."""
from typing import Dict, Hashable, Iterator, List, NamedTuple, Optional, Set, Tuple

from .._files import paths, storage
from .._files.info import FILE, FOLDER, LINK, UNKNOWN, Info
from . import leftovers, naming, soundness
from .formats import bundle, shards, table, v1
from .record import BUNDLE, TEMPORARY, V1, WHOLE, Checkpoint, by_series, unchecked

NEWEST_CHECKED = 100  # Older ones are taken to be as sound as a checked one of the same size.
_USUAL_SUFFIXES = ("index", "data-00000-of-00001")
_NO_ANSWER = unchecked("the file system lists a file of it, but denies that it exists")


class Listing(NamedTuple):
    home: Optional[Hashable]
    checkpoints: List[Checkpoint]  # By series and step.
    temporaries: List[leftovers.Temporary]
    others: Dict[str, Info]  # Files, links and folders.
    links: Set[str]


def read(directory: str, newest_checked: int = NEWEST_CHECKED, starting: str = "") -> Listing:
    """`starting` leaves out the names that begin otherwise."""
    home = paths.identity(directory)
    infos = storage.scan(directory, starting)
    links = {name for name, info in infos.items() if info.kind == LINK}
    bundles, temporaries, rest = _sort(infos)
    found = [_record(directory, home, name, BUNDLE, files, infos)
             for name, files in bundles.items()
             if len(files) > 1 or _is_bundle(directory, files[0])]
    found += [_record(directory, home, name, V1, files, infos)
              for name, files in _v1_sets(directory, rest).items()]
    checkpoints = [one for series in by_series(found) for one in _checked(series, newest_checked)]
    return Listing(home, checkpoints, temporaries, infos, links)


def _sort(infos: Dict[str, Info]
          ) -> Tuple[Dict[str, List[str]], List[leftovers.Temporary], List[str]]:
    """The data shards and index of each V2 checkpoint, the temporaries, and the other files."""
    bundles: Dict[str, List[str]] = {}
    temporaries: List[leftovers.Temporary] = []
    rest: List[str] = []
    for name, (_, _, kind) in infos.items():
        stem, dot, suffix = name.rpartition(".")
        if suffix == "meta" and dot:
            continue
        if suffix in _USUAL_SUFFIXES and kind == FILE and dot and ".part-" not in stem:
            bundles.setdefault(stem, []).append(name)  # Nearly always, and far quicker.
            continue
        temporary = leftovers.parse(name)
        if temporary:
            temporaries.append(temporary)
        elif kind in (FILE, LINK, UNKNOWN):
            in_bundle = name.endswith(bundle.INDEX_SUFFIX) or bundle.DATA_SHARD.fullmatch(name)
            (bundles.setdefault(stem, []) if in_bundle else rest).append(name)
    return bundles, temporaries, rest


def _is_bundle(directory: str, name: str) -> bool:
    """Other programs write *.index too, so an index alone has to look like TensorFlow's."""
    if not name.endswith(bundle.INDEX_SUFFIX):
        return True
    path = paths.join(directory, name)
    try:
        found = storage.info(path)
        return found is not None and found.kind == FILE and table.is_one(path, found.size)
    except OSError:
        return False


def _v1_sets(directory: str, names: List[str]) -> Dict[str, List[str]]:
    sets: Dict[str, List[str]] = {}
    for name in names:
        try:
            if not v1.is_one(paths.join(directory, name)):
                continue
        except OSError:
            continue
        shard = shards.NAME.fullmatch(name)
        prefix = f"{shard.group(1)}-?????-of-{shard.group(3)}" if shard else name
        sets.setdefault(prefix, []).append(name)
    return sets


def _record(directory: str, home: Optional[Hashable], name: str, format: str, files: List[str],
            infos: Dict[str, Info]) -> Checkpoint:
    """Takes the files out of `infos`. The soundness is what the names alone suggest."""
    series, step = naming.series_and_step(name)
    meta = (name if format == BUNDLE else naming.split_shard_pattern(name)[0]) + ".meta"
    if meta in infos and infos[meta].kind != FOLDER:
        files.insert(0, meta)
    by_name = WHOLE if format == V1 or files[-1].endswith(bundle.INDEX_SUFFIX) else bundle.NO_INDEX
    total, newest, stamp = 0, 0.0, 0
    for file in files:
        size, mtime, kind = info = infos.pop(file)
        total += size
        if mtime > newest:
            newest = mtime
        if file != meta:
            stamp += hash(info)
        if kind == UNKNOWN:
            by_name = _NO_ANSWER
    return Checkpoint(directory, name, series, step, home, format, newest, total, tuple(files),
                      by_name, stamp)


def _checked(series: List[Checkpoint], newest_checked: int) -> List[Checkpoint]:
    """Reads the newest indexes, and any whose files differ in size from a whole checkpoint's."""
    whole_shapes = set()
    whole_count = 0
    for position in reversed(range(len(series))):
        one = series[position]
        shape = one.size, len(one.files)
        if one.soundness is not WHOLE or (whole_count >= newest_checked and shape in whole_shapes):
            continue
        series[position] = one = soundness.checked(one)
        if one.soundness.is_whole:
            whole_shapes.add(shape)
            whole_count += 1
    return series


def has_changed(checkpoint: Checkpoint) -> bool:
    """Whether it was written to since the listing. One that has gone altogether was not."""
    # A meta graph is written last, so it tells nothing that the other files do not.
    files = [name for name in checkpoint.files if not name.endswith((".meta", "/"))]
    infos = storage.infos(checkpoint.directory, files)
    if infos and sum(map(hash, infos.values())) != checkpoint.stamp:
        return True
    # The rest of an incomplete one may have arrived.
    return checkpoint.soundness is not WHOLE and _has_become_whole(checkpoint)


def _has_become_whole(checkpoint: Checkpoint) -> bool:
    return (checkpoint.soundness.is_damaged and checkpoint.format != TEMPORARY
            and soundness.may_load(checkpoint))


def leftovers_in(directory: str, listing: Listing, state_names: Set[str]) -> Iterator[Checkpoint]:
    """The temporaries that were to become a checkpoint or a state file."""
    known = {one.series for one in listing.checkpoints} if listing.temporaries else set()
    for temporary in listing.temporaries:
        if temporary.checkpoint_name() is None and not any(map(temporary.replaces, state_names)):
            continue
        try:
            leftover = leftovers.examine(directory, listing.home, temporary)
        except OSError:
            continue
        # Anybody may own an empty folder whose name ends in _temp.
        if leftover and (leftover.files != (temporary.name + "/",) or leftover.series in known):
            yield leftover
