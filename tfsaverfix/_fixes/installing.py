"""The record of which fixes are applied: install, uninstall and status."""
import collections
import importlib
import sys

from .. import _settings
from .._log import warn
from . import import_hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Dict, List, Optional

    from .wrapping import Patch

FixStatus = collections.namedtuple("FixStatus", ["applied", "reason"])

_installed = False
_hooked = False
_adopt: "Optional[bool]" = None
_refusal: "Optional[str]" = None  # Why this TensorFlow is left alone.
_patches: "Dict[str, List[Patch]]" = {}


def install(adopt: "Optional[bool]" = None) -> None:
    """Patches TensorFlow now, or as soon as it is imported. Calling it again is harmless.

    With `adopt=True`, a Saver that resumes a series takes over the earlier run's listed
    checkpoints. Without the argument an earlier choice stays, or else TFSAVERFIX_ADOPT decides.
    """
    global _installed, _hooked, _adopt
    if adopt is not None:
        _adopt = adopt
    _settings.load(_adopt)
    _installed = True
    if _settings.disabled.intersection(_patches):
        _undo()
    if sys.modules.get("tensorflow") is not None:
        _apply()
    elif not _hooked:
        _hooked = True
        import_hook.when_imported("tensorflow", _apply)


def uninstall() -> None:
    """Gives TensorFlow its own functions back, and forgets the choice of `adopt`."""
    global _installed, _adopt
    _installed = False
    _adopt = None
    _undo()


def status() -> "Dict[str, FixStatus]":
    """Maps the name of each fix to `(applied, reason)`. The reason says why not, or is None."""
    return {fix: FixStatus(_why_not(fix) is None, _why_not(fix)) for fix in _settings.FIXES}


def _why_not(fix: str) -> "Optional[str]":
    if fix in _patches:
        return None if _patches[fix] or fix == "sync" else "this TensorFlow does not need it"
    if not _installed:
        return "uninstall() was called"
    if fix in _settings.disabled:
        return "disabled by TFSAVERFIX_DISABLE"
    return _refusal or "TensorFlow has not been imported yet"


def _apply() -> None:
    global _refusal
    if not _installed:
        return
    try:
        importlib.import_module("tensorflow")  # Waits, if another thread is importing it.
        for fix in _settings.FIXES:
            if fix not in _patches and fix not in _settings.disabled:
                _patches[fix] = _patches_of(fix)
                for patch in _patches[fix]:
                    patch.apply()
    except Exception as error:  # Raising here would fail the user's `import tensorflow`.
        _undo()
        if _refusal is None:
            warn("this TensorFlow is left unpatched: %s", error)
        _refusal = f"unknown TensorFlow: {error}"


def _patches_of(fix: str) -> "List[Patch]":
    if fix == "sync":  # It wraps nothing: the other fixes sync where they delete.
        return []
    found: "List[Patch]" = importlib.import_module("." + fix, __package__).patches()
    return found


def _undo() -> None:
    while _patches:
        for patch in reversed(_patches.popitem()[1]):
            patch.undo()
