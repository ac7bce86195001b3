"""Finds wrapt: the program's own, or else that of the `tfsaverfix run` which started it.

This happens when TensorFlow is imported. A hermetic Python has no dependencies at start-up yet.
"""
import importlib
import importlib.util
import os
import sys
from typing import Any

# Under its own name, the copy would be what the program gets for `import wrapt`.
_PRIVATE_NAME = "_tfsaverfix_wrapt"


def load() -> Any:
    folder = os.environ.get("_TFSAVERFIX_WRAPT")
    if not folder or importlib.util.find_spec("wrapt"):
        return importlib.import_module("wrapt")
    try:
        return _load_from(folder)
    except Exception as error:  # It may be too new for this Python.
        raise ImportError(f"it has no wrapt, and cannot use the one in {folder}: {error}") from None


def _load_from(folder: str) -> Any:
    """By location, so that the packages beside it stay out of sight."""
    spec: Any = importlib.util.spec_from_file_location(
        _PRIVATE_NAME, os.path.join(folder, "__init__.py"))
    module = sys.modules[_PRIVATE_NAME] = importlib.util.module_from_spec(spec)
    # Its C extension may be built for another Python, and the plain code does all that is needed.
    sys.modules[_PRIVATE_NAME + "._wrappers"] = None  # type: ignore[assignment]
    spec.loader.exec_module(module)
    return module
