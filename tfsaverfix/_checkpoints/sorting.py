"""Tells which of a directory's files make up checkpoints: by name, or else by content."""
from typing import Dict, List, NamedTuple

from .._files import paths, storage
from .._files.info import FILE, LINK, UNKNOWN, Info
from . import leftovers
from .formats import bundle, keras, shards, table, v1

_USUAL_SUFFIXES = ("index", "data-00000-of-00001")


class Sorted(NamedTuple):
    """Each dict has the files of each checkpoint by its name, less any meta graph."""

    bundles: Dict[str, List[str]]
    v1_sets: Dict[str, List[str]]
    sharded_weights: Dict[str, List[str]]
    keras_files: List[str]  # Some may yet turn out to be data sets.
    temporaries: List[leftovers.Temporary]


def sort(directory: str, infos: Dict[str, Info]) -> Sorted:
    found = Sorted({}, {}, {}, [], [])
    for name, (size, _, kind) in infos.items():
        stem, dot, suffix = name.rpartition(".")
        if suffix == "meta" and dot:
            continue
        if suffix in _USUAL_SUFFIXES and kind == FILE and dot and ".part-" not in stem:
            found.bundles.setdefault(stem, []).append(name)  # Nearly always, and far quicker.
        elif name.endswith(keras.SUFFIXES) and kind in (FILE, LINK, UNKNOWN):
            found.keras_files.append(name)
        else:
            _sort_one(directory, name, Info(size, 0, kind), found)
    for name, files in list(found.bundles.items()):
        if len(files) == 1 and not _is_part_of_a_bundle(directory, files[0]):
            del found.bundles[name]
    if any(name.endswith(keras.SHARD_MAP_SUFFIX) for name in infos if found.keras_files):
        _gather_sharded_weights(infos, found)
    return found


def _sort_one(directory: str, name: str, info: Info, found: Sorted) -> None:
    temporary = leftovers.parse(name)
    if temporary:
        found.temporaries.append(temporary)
    elif info.kind not in (FILE, LINK, UNKNOWN):
        pass
    elif name.endswith(bundle.INDEX_SUFFIX) or bundle.DATA_SHARD.fullmatch(name):
        found.bundles.setdefault(name.rpartition(".")[0], []).append(name)
    elif info.size:
        _sort_by_content(paths.join(directory, name), name, found)


def _sort_by_content(path: str, name: str, found: Sorted) -> None:
    try:
        target = storage.info(path)
        if target is None or target.kind != FILE:  # Reading a pipe would hang.
            return
        if keras.is_hdf5(path):
            found.keras_files.append(name)
        elif v1.opens_like_one(path) and table.is_one(path, target.size):
            shard = shards.NAME.fullmatch(name)
            prefix = f"{shard.group(1)}-?????-of-{shard.group(3)}" if shard else name
            found.v1_sets.setdefault(prefix, []).append(name)
    except OSError:
        pass


def _is_part_of_a_bundle(directory: str, name: str) -> bool:
    """Other programs write *.index too, so an index alone has to look like TensorFlow's."""
    if not name.endswith(bundle.INDEX_SUFFIX):
        return True
    path = paths.join(directory, name)
    try:
        found = storage.info(path)
        return found is not None and found.kind == FILE and table.is_one(path, found.size)
    except OSError:
        return False


def _gather_sharded_weights(infos: Dict[str, Info], found: Sorted) -> None:
    single = []
    for name in found.keras_files:
        shard_map = keras.shard_map_of(name)
        if shard_map and shard_map in infos:
            found.sharded_weights.setdefault(shard_map, [shard_map]).append(name)
        else:
            single.append(name)
    found.keras_files[:] = single
