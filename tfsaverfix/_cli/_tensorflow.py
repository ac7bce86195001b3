"""Imports TensorFlow for a command. Only a URI, or `check`, needs it."""
import contextlib
import importlib
import os
import sys
from typing import Any

from .._files import paths
from . import output


def load_tensorflow() -> Any:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    try:
        with output.silenced():
            tensorflow = importlib.import_module("tensorflow")  # First, so that the fixes install.
            importlib.import_module("tfsaverfix._fixes.tensorflow_modules")
    except Exception as error:  # A broken installation raises all kinds.
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
            raise output.Refusal(
                f"TensorFlow is not installed for {sys.executable}. Install tfsaverfix where you "
                "train, or run: pip install tensorflow") from None
        raise output.Refusal(
            "cannot use the installed TensorFlow: " + " ".join(str(error).split())) from None
    return tensorflow


def load_file_system(uri: str) -> None:
    """Makes sure that TensorFlow can open the URI."""
    # Recent releases get s3:// and hdfs:// from tensorflow_io, which registers them on import.
    load_tensorflow()
    from .._files import remote

    if remote.has_file_system(uri):
        return
    with output.silenced(), contextlib.suppress(ImportError):
        importlib.import_module("tensorflow_io")
    if not remote.has_file_system(uri):
        raise output.Refusal(f"this TensorFlow has no file system for {paths.scheme(uri)}://. "
                             "For s3:// and hdfs://, run: pip install tensorflow-io")
