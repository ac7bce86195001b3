"""Where Keras 3, tf_keras and Keras 2.15 keep the functions that write and load files."""
import importlib
import re
from typing import Any, List

from . import keras_files, keras_limit
from .wrapping import Patch


class TooOld(Exception):
    """This Keras is known, and not covered."""


def patches(package: str) -> List[Patch]:
    def module(name: str) -> Any:
        return importlib.import_module(f"{package}.src.{name}")

    version = importlib.import_module(package).__version__
    major, minor = map(int, re.findall(r"\d+", version)[:2])
    if (major, minor) < (2, 15):
        raise TooOld(f"{package} {version} is older than 2.15")
    if major > 3:
        raise ImportError(f"{package} {version} is newer than 3.x")
    library, api = module("saving.saving_lib"), module("saving.saving_api")
    callbacks = module("callbacks.model_checkpoint" if major == 3 else "callbacks")
    model = importlib.import_module(package).Model
    # The base class that trains has had several names.
    trainer = next((one for one in model.__mro__ if "_should_eval" in vars(one)), model)
    found = [
        Patch(library, "save_model", keras_files.save_archive),
        Patch(library, "save_weights_only", keras_files.save_weights),
        Patch(api, "load_weights", keras_files.load_weights),
        Patch(api, "load_model", keras_files.load_model),
        Patch(callbacks, "ModelCheckpoint._get_file_path", keras_limit.file_path),
        Patch(callbacks, "ModelCheckpoint._save_model", keras_limit.save_model,
              needs=("filepath", "save_best_only", "save_freq", "_get_file_path")),
        Patch(trainer, "_should_eval", keras_limit.should_eval),
    ]
    if major == 3:
        return found + [
            Patch(module("legacy.saving.legacy_h5_format"), "save_model_to_hdf5",
                  keras_files.save_hdf5),
            Patch(module("utils.file_utils"), "File", keras_files.open_file)]
    return found + [
        Patch(module("saving.legacy.hdf5_format"), "save_model_to_hdf5", keras_files.save_hdf5),
        Patch(module("saving.legacy.save"), "save_weights", keras_files.save_legacy_weights)]
