"""The names of shards, such as "model-7.data-00000-of-00002". V1 and V2 number them alike."""
import re
from typing import List

from ..._files import paths, storage

NAME = re.compile(r"(.*)-([0-9]{5})-of-([0-9]{5})", re.S)
MOST = 99999


def name(stem: str, shard: int, count: int) -> str:
    return "%s-%05d-of-%05d" % (stem, shard, count)


def names(stem: str, count: int) -> List[str]:
    return [name(stem, shard, count) for shard in range(count)]


def by_listing(directory: str, stem: str) -> List[str]:
    """Every set of shards of which at least one is there."""
    entries, start = storage.names(directory), paths.fold_case(stem)
    if paths.WINDOWS:
        entries = list(map(paths.fold_case, entries))
    found = (NAME.fullmatch(one) for one in entries if one.startswith(start))
    counts = {int(shard.group(3)) for shard in found if shard and shard.group(1) == start}
    return [one for count in sorted(counts) for one in names(stem, count)]
