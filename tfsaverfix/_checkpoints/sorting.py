"""Tells which of a directory's files make up checkpoints: by name, or else by content."""
from typing import Dict, List, NamedTuple

from .._files import paths, storage
from .._files.info import FILE, LINK, UNKNOWN, Info
from . import leftovers
from .formats import bundle, keras, shards, table, v1

_FILE_KINDS = (FILE, LINK, UNKNOWN)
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
    bundles = found.bundles
    for name, info in infos.items():
        stem, dot, suffix = name.rpartition(".")
        if suffix == "meta" and dot:
            continue
        if suffix in _USUAL_SUFFIXES and info.kind == FILE and dot and ".part-" not in stem:
            bundles.setdefault(stem, []).append(name)  # Nearly always, and far quicker.
        elif name.endswith(keras.SUFFIXES) and info.kind in _FILE_KINDS:
            found.keras_files.append(name)
        else:
            _sort_one(directory, name, info, found)
    staged = leftovers.staged_among(directory, infos) if found.keras_files else []
    for temporary in staged:
        if temporary.name in found.keras_files:
            found.keras_files.remove(temporary.name)
            found.temporaries.append(temporary)
    if paths.WINDOWS and not paths.is_remote(directory):
        _join_across_case(bundles)
    for name in [name for name, files in bundles.items() if len(files) == 1]:
        if not _is_part_of_a_bundle(directory, bundles[name][0]):
            del bundles[name]
    if found.sharded_weights:
        _gather_shards(found)
    return found


def _join_across_case(bundles: Dict[str, List[str]]) -> None:
    """Where case is ignored, "model-1.data-..." is the data of "Model-1.index", and no orphan."""
    first: Dict[str, str] = {}
    for name in list(bundles):
        other = first.setdefault(paths.fold_case(name), name)
        if other != name:
            bundles[other] = sorted(bundles[other] + bundles.pop(name), key=paths.fold_case)


def _sort_one(directory: str, name: str, info: Info, found: Sorted) -> None:
    temporary = leftovers.parse(name)
    if temporary:
        found.temporaries.append(temporary)
    elif info.kind not in _FILE_KINDS:
        pass
    elif name.endswith(bundle.INDEX_SUFFIX) or bundle.DATA_SHARD.fullmatch(name):
        found.bundles.setdefault(name.rpartition(".")[0], []).append(name)
    elif name.endswith(keras.SHARD_MAP_SUFFIX):
        found.sharded_weights[name] = [name]
    elif info.size:
        _sort_by_content(paths.join(directory, name), name, found)


def _sort_by_content(path: str, name: str, found: Sorted) -> None:
    try:
        target = storage.info(path)
        if target is None or target.kind != FILE:  # Reading a pipe would hang.
            return
        if keras.is_hdf5(path):
            found.keras_files.append(name)
        elif v1.is_one(path) or v1.is_the_start_of_one(path):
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


def _gather_shards(found: Sorted) -> None:
    single: List[str] = []
    by_stem = {keras.shard_stem(name): files for name, files in found.sharded_weights.items()}
    for name in found.keras_files:
        by_stem.get(keras.shard_stem(name), single).append(name)
    found.keras_files[:] = single
    for name in [name for name, files in found.sharded_weights.items() if len(files) == 1]:
        del found.sharded_weights[name]
