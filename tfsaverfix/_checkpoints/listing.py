"""The records for the checkpoints in one directory. No state file is read here."""
from typing import Dict, Hashable, Iterator, List, NamedTuple, Optional, Set

from .._files import paths, storage
from .._files.info import FOLDER, LINK, UNKNOWN, Info
from . import leftovers, naming, pins, series, sorting, soundness, suspects, templates
from .formats import bundle, keras
from .record import (
    BUNDLE,
    KERAS,
    OTHER_FILE,
    TEMPORARY,
    V1,
    WHOLE,
    Checkpoint,
    Soundness,
    by_series,
    unchecked,
)

NEWEST_CHECKED = 100  # Older ones are taken to be like a checked one of the same size.
_NO_ANSWER = unchecked("the file system lists a file of it, but denies that it exists")


class Listing(NamedTuple):
    home: Optional[Hashable]
    checkpoints: List[Checkpoint]  # By series and step.
    temporaries: List[leftovers.Temporary]
    others: Dict[str, Info]  # Files, links and folders.
    links: Set[str]
    guessed: List[str]  # The templates of the series that were guessed.


def read(directory: str, newest_checked: int = NEWEST_CHECKED, starting: str = "") -> Listing:
    """`starting` leaves out the names that begin otherwise."""
    home = paths.identity(directory)
    infos = storage.scan(directory, starting)
    links = {name for name, info in infos.items() if info.kind == LINK}
    found = sorting.sort(directory, infos)
    members = series.of_names([*found.bundles, *found.v1_sets],
                              [*found.keras_files, *found.sharded_weights])
    records = [_record(directory, home, name, members[name], format, files, infos)
               for format, sets in ((BUNDLE, found.bundles), (V1, found.v1_sets),
                                    (KERAS, found.sharded_weights))
               for name, files in sets.items()]
    for name in found.keras_files:
        info = infos.pop(name)
        records.append(Checkpoint(
            directory, name, *members[name], home, KERAS, info.mtime, info.size, (name,),
            _NO_ANSWER if info.kind == UNKNOWN else WHOLE, hash(info)))
    all_series = [suspects.marked(_checked(one, newest_checked))
                  for one in by_series(_with_pins(records, infos))]
    return Listing(home, [one for checked in all_series for one in checked], found.temporaries,
                   infos, links, [one[0].series for one in all_series
                                  if one and templates.is_template(one[0].series)])


def _record(directory: str, home: Optional[Hashable], name: str, member: series.Membership,
            format: str, files: List[str], infos: Dict[str, Info]) -> Checkpoint:
    """Takes the files out of `infos`. The soundness is what the names alone suggest."""
    by_name = keras.SHARDED if format == KERAS else WHOLE
    if format == BUNDLE and not files[-1].endswith(bundle.INDEX_SUFFIX):
        by_name = bundle.NO_INDEX
    meta = (name if format == BUNDLE else naming.split_shard_pattern(name)[0]) + ".meta"
    if meta in infos and infos[meta].kind != FOLDER:
        files.insert(0, meta)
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
    return Checkpoint(directory, name, *member, home, format, newest, total, tuple(files),
                      by_name, stamp)


def _with_pins(records: List[Checkpoint], others: Dict[str, Info]) -> List[Checkpoint]:
    pinned = {paths.fold_case(name[:-len(pins.SUFFIX)])
              for name in others if name.endswith(pins.SUFFIX)}
    return [one._replace(pinned=True) if paths.fold_case(one.stem) in pinned else one
            for one in records] if pinned else records


def _checked(one_series: List[Checkpoint], newest_checked: int) -> List[Checkpoint]:
    """Opens the newest, and any whose files differ in size from one that was opened."""
    settled: Dict[int, Soundness] = {}  # By size. Damage is never taken for granted.
    to_open = newest_checked
    checked = one_series[::-1]
    for position, one in enumerate(checked):
        if one.soundness is not WHOLE:
            continue
        verdict = None if to_open > 0 else settled.get(one.size)
        if verdict is None:
            verdict = soundness.check(one)
            if verdict.may_load and not verdict.error:
                settled[one.size] = verdict
                to_open -= 1
        if verdict is not WHOLE:
            checked[position] = one._replace(soundness=verdict)
    return [one for one in reversed(checked) if one.soundness is not OTHER_FILE]


def series_of(checkpoint: Checkpoint, newest_checked: int = NEWEST_CHECKED) -> List[Checkpoint]:
    """The checkpoints on disk that have its series and its kind of format, by step."""
    found = read(checkpoint.directory, newest_checked, templates.skeleton(checkpoint.stem)[0])
    itself = next((one for one in found.checkpoints if one.name == checkpoint.name), None)
    itself = itself or series.joined(checkpoint, checkpoint.stem, found.guessed)
    return [one for one in found.checkpoints if one.shares_series_with(itself)
            and (one.format == KERAS) == (checkpoint.format == KERAS)]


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
    checkpoints = listing.checkpoints if listing.temporaries else []
    known = {naming.series_and_step(one.name)[0] for one in checkpoints}
    single_files = {one.name for one in checkpoints if one.format == KERAS}
    single_files.update(state_names, [keras.BACKUP_METADATA])
    for temporary in listing.temporaries:
        name = temporary.checkpoint_name()
        if name is None and temporary.kind == "replaced" and not (
                temporary.target in single_files or temporary.target.endswith(keras.SUFFIXES)):
            continue
        try:
            leftover = leftovers.examine(directory, listing.home, temporary)
        except OSError:
            continue
        # Anybody may own an empty folder whose name ends in _temp.
        if leftover and (leftover.files != (temporary.name + "/",) or leftover.series in known):
            yield series.joined(leftover, name or temporary.target, listing.guessed)
