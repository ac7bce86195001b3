"""What the user asked for, through the environment or install()."""
import os

from ._log import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Optional, Set

FIXES = ("lookup", "loading", "saver", "manager", "sync", "train_op", "keras")
_YES = ("1", "true", "yes", "on")
_NO = ("", "0", "false", "no", "off")

adopt = False
keep: "Optional[int]" = None
strict = False
disabled: "Set[str]" = set()

_adopt_argument: "Optional[bool]" = None
_keep_argument: "Optional[int]" = None


def load(adopt_argument: "Optional[bool]", keep_argument: "Optional[int]") -> None:
    """An argument counts until the next one, or until it is forgotten."""
    global adopt, keep, strict, disabled, _adopt_argument, _keep_argument
    if keep_argument is not None:
        is_whole_number = hasattr(keep_argument, "__index__") and type(keep_argument) is not bool
        if not is_whole_number or keep_argument < 1:
            raise ValueError(f"keep must be a whole number, at least 1, not {keep_argument!r}")
        _keep_argument = int(keep_argument)
    if adopt_argument is not None:
        _adopt_argument = bool(adopt_argument)
    adopt = _switch("TFSAVERFIX_ADOPT") if _adopt_argument is None else _adopt_argument
    strict = _switch("TFSAVERFIX_STRICT")
    keep = _keep_argument or _keep_from_environment()
    disabled = _disabled_from_environment()


def forget_arguments() -> None:
    global _adopt_argument, _keep_argument
    _adopt_argument = _keep_argument = None


def _keep_from_environment() -> "Optional[int]":
    value = os.environ.get("TFSAVERFIX_KEEP", "").strip()
    if value.isdecimal() and len(value) < 100 and int(value) >= 1:
        return int(value)
    if value:
        warn("TFSAVERFIX_KEEP=%s is not a whole number of at least 1, so there is no limit", value)
    return None


def _switch(variable: str) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    if value not in _YES + _NO:
        warn("%s=%s is neither 1 nor 0, so it stays off", variable, value)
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
