"""What the user asked for, through the environment or install()."""
import os

from ._log import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Optional, Set

# In the order of wrapping: `saver` wraps outside `loading`, so as to see the user's own path.
FIXES = ("lookup", "loading", "saver", "manager", "sync", "train_op")
_YES = ("1", "true", "yes", "on")
_NO = ("", "0", "false", "no", "off")

adopt = False
disabled: "Set[str]" = set()


def load(adopt_argument: "Optional[bool]") -> None:
    global adopt, disabled
    adopt = _adopt_from_environment() if adopt_argument is None else bool(adopt_argument)
    disabled = _disabled_from_environment()


def _adopt_from_environment() -> bool:
    value = os.environ.get("TFSAVERFIX_ADOPT", "").strip().lower()
    if value not in _YES + _NO:
        warn("TFSAVERFIX_ADOPT=%s is neither 1 nor 0, so adoption stays off", value)
    return value in _YES


def _disabled_from_environment() -> "Set[str]":
    value = os.environ.get("TFSAVERFIX_DISABLE", "").lower()
    names = {name.strip() for name in value.split(",")}.difference(_NO)
    if names.intersection(_YES):
        return set(FIXES)
    unknown = names.difference(FIXES)
    if unknown:
        warn("TFSAVERFIX_DISABLE names no such fix: %s. Use 1, or any of %s",
             ", ".join(sorted(unknown)), ", ".join(FIXES))
    return names
