"""Where Keras 3, tf_keras and Keras 2.10 to 2.15 keep the functions that write and load files."""
import importlib
import re
from typing import Any, List

from . import keras_files, keras_limit
from .wrapping import Patch


class TooOld(Exception):
    """This Keras is known, and not covered."""


def patches(package: str) -> List[Patch]:
    top = importlib.import_module(package)
    text = top.__version__
    version = tuple(map(int, re.findall(r"\d+", text)[:2]))
    if version < (2, 10):
        raise TooOld(f"{package} {text} is older than 2.10")
    if version >= (4,):
        raise ImportError(f"{package} {text} is newer than 3.x")

    def module(name: str) -> Any:
        return importlib.import_module(f"{package}{'.src' if version >= (2, 13) else ''}.{name}")

    callbacks = module("callbacks.model_checkpoint" if version >= (3,) else "callbacks")
    found = [
        Patch(callbacks, "ModelCheckpoint._get_file_path", keras_limit.file_path),
        Patch(callbacks, "ModelCheckpoint._save_model", keras_limit.save_model,
              needs=("filepath", "save_best_only", "monitor_op", "_get_file_path")),
        Patch(callbacks, "ModelCheckpoint.on_epoch_begin", keras_limit.on_epoch_begin),
    ]
    if version < (2, 12):
        saving = "saving." if version == (2, 10) else "saving.legacy."
        return found + [
            Patch(module(saving + "hdf5_format"), "save_model_to_hdf5", keras_files.save_hdf5),
            Patch(module(saving + "save"), "load_model", keras_files.load_model),
            Patch(top.Model, "save_weights", keras_files.save_weights_method),
            Patch(top.Model, "load_weights", keras_files.load_weights_method)]
    library, api = module("saving.saving_lib"), module("saving.saving_api")
    found += [Patch(library, "save_model", keras_files.save_archive),
              Patch(library, "save_weights_only", keras_files.save_weights),
              Patch(api, "load_weights", keras_files.load_weights),
              Patch(api, "load_model", keras_files.load_model)]
    if version < (3,):
        return found + [
            Patch(module("saving.legacy.hdf5_format"), "save_model_to_hdf5", keras_files.save_hdf5),
            Patch(module("saving.legacy.save"), "save_weights", keras_files.save_legacy_weights)]
    return found + [
        Patch(module("legacy.saving.legacy_h5_format"), "save_model_to_hdf5",
              keras_files.save_hdf5),
        Patch(module("utils.file_utils"), "File", keras_files.open_file)]
