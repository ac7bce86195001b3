"""What a checkpoint's name says."""
import re
from typing import Optional, Tuple

LONGEST_NAME = 1024  # No file system takes more. A state file may hold anything.

# The one pattern that a prefix may hold: a sharded V1 save returns it.
_V1_SHARDS = re.compile(r"-\?{5}-of-([0-9]{5}|\?{5})\Z")
_EXPONENT = re.compile(r"[0-9]\.?[eE]-0?[0-9]{1,2}\Z")
_FILE_SUFFIX = re.compile(r"\.(index|meta|data-[0-9]{5}-of-[0-9]{5})\Z")


def without_file_suffix(path: str) -> str:
    """The prefix "model-7" for its file "model-7.index"."""
    return _FILE_SUFFIX.sub("", path)


def split_shard_pattern(prefix: str) -> Tuple[str, str]:
    """("model-7", "-?????-of-00002") for a sharded V1 prefix. Otherwise the second is empty."""
    pattern = _V1_SHARDS.search(prefix)
    return (prefix[:pattern.start()], pattern.group()) if pattern else (prefix, "")


def series_and_step(name: str) -> Tuple[str, Optional[int]]:
    """("model", 7) for "model-7", and ("model", None) for "model". "lr=1e-05" has no step."""
    stem = split_shard_pattern(name)[0] if "?" in name else name
    series, dash, digits = stem.rpartition("-")
    if dash and 0 < len(digits) < LONGEST_NAME and not digits.strip("0123456789") and not (
            series.endswith(("e", "E")) and _EXPONENT.search(stem)):
        return series, int(digits)
    return stem, None
