"""Imports TensorFlow, quietly, for the few things that need it."""
import contextlib
import importlib
import os
import sys
from typing import Any

from .._files import paths
from . import _output


def load() -> Any:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    try:
        with _output.silenced():
            tensorflow = importlib.import_module("tensorflow")  # First, so that the fixes install.
            importlib.import_module("tfsaverfix._fixes.tensorflow_modules")
    except Exception as error:  # A broken installation raises all kinds.
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
            raise _output.Refusal(
                f"TensorFlow is not installed for {sys.executable}. Install tfsaverfix where you "
                "train, or run: pip install tensorflow") from None
        raise _output.Refusal(
            "cannot use the installed TensorFlow: " + " ".join(str(error).split())) from None
    return tensorflow


def load_file_system(uri: str) -> None:
    """Recent releases get s3:// and hdfs:// from tensorflow_io, which registers them on import."""
    load()
    from .._files import remote

    if remote.has_file_system(uri):
        return
    with _output.silenced(), contextlib.suppress(ImportError):
        importlib.import_module("tensorflow_io")
    if not remote.has_file_system(uri):
        raise _output.Refusal(f"this TensorFlow has no file system for {paths.scheme(uri)}://. "
                              "For s3:// and hdfs://, run: pip install tensorflow-io")
