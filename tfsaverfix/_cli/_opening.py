"""Opens what a command is pointed at. Only a URI, or `check`, needs TensorFlow for that."""
import argparse
import contextlib
import importlib
import os
import sys
from typing import Any

from .._checkpoints import inventory, scan
from .._files import FOLDER, paths, storage
from . import output


def take_inventory(args: argparse.Namespace, newest_checked: int = scan.NEWEST_CHECKED,
                   tolerant: bool = False) -> inventory.Inventory:
    directory = args.directory
    if paths.is_remote(directory):
        load_file_system(directory)
    elif _is_elsewhere_to_the_shell(directory):
        raise output.Refusal(f"{directory} has .. after a link, which TensorFlow and the "
                              "shell take to different places; give the path without ..")
    try:
        found = storage.info(inventory.stored_path(directory))
        if found is None or found.kind != FOLDER:
            raise OSError("not a directory" if found else "no such directory")
        return inventory.take(directory, args.recursive, newest_checked, tolerant)
    except OSError as error:
        raise output.Refusal(inventory.cannot_read(directory, error)) from None


def _is_elsewhere_to_the_shell(directory: str) -> bool:
    shells, tensorflows = paths.raw(directory), paths.native(directory)
    return os.path.isdir(shells) and not (
        os.path.isdir(tensorflows) and os.path.samefile(shells, tensorflows))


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
    """Recent releases get s3:// and hdfs:// from tensorflow_io, which registers them on import."""
    load_tensorflow()
    from .._files import remote

    if remote.has_file_system(uri):
        return
    with output.silenced(), contextlib.suppress(ImportError):
        importlib.import_module("tensorflow_io")
    if not remote.has_file_system(uri):
        raise output.Refusal(f"this TensorFlow has no file system for {paths.scheme(uri)}://. "
                              "For s3:// and hdfs://, run: pip install tensorflow-io")
