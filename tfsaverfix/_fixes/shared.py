"""What several fixes rely on. It is applied with any of them, so that each can be off alone."""
import time
from typing import Any, List

from .._checkpoints import formats
from .._files import durable, paths
from .._retention import adoption
from . import globbing
from . import tensorflow_modules as tf
from .wrapping import Function, Patch


def patches() -> List[Patch]:
    found = [
        Patch(tf.saver, "Saver.restore", restore),
        Patch(tf.management, tf.STATE_WRITER, write_state, aliases=("update_checkpoint_state",)),
    ]
    if tf.objects:
        found.append(Patch(tf.objects, tf.OBJECT_SAVER + ".restore", restore_objects))
    return found


def write_state(stock: Function, save_dir: Any, model_checkpoint_path: Any,
                all_model_checkpoint_paths: Any = None, *args: Any, **kwargs: Any) -> Any:
    def write() -> Any:
        return stock(save_dir, model_checkpoint_path, all_model_checkpoint_paths, *args, **kwargs)

    if isinstance(save_dir, paths.PATH_TYPES):
        globbing.note_save(paths.text(save_dir))
    for pause in durable.PAUSES:  # On Windows, a scanner that holds the old file blocks the rename.
        try:
            return write()
        except tf.errors.OpError as error:
            if "Failed to rename" not in error.message:
                raise
        time.sleep(pause)
    return write()


def restore(stock: Function, self: Any, sess: Any, save_path: Any,
            *args: Any, **kwargs: Any) -> Any:
    return _noted(save_path, stock(self, sess, save_path, *args, **kwargs))


def restore_objects(stock: Function, self: Any, save_path: Any, *args: Any, **kwargs: Any) -> Any:
    return _noted(save_path, stock(self, save_path, *args, **kwargs))


def _noted(save_path: Any, result: Any) -> Any:
    if isinstance(save_path, paths.PATH_TYPES):
        checkpoint = formats.locate(save_path)
        adoption.note_restore(checkpoint)
        globbing.note_use(checkpoint.folder)
    return result
