"""Keras replaces a single-file checkpoint in one step, so that a kill leaves the earlier one."""
import contextlib
import io
import os
from typing import Any, Callable, Iterator

from .. import _settings
from .._checkpoints import formats, record
from .._checkpoints.formats import keras
from .._files import paths, replacing
from .._retention import adoption, surveys
from .wrapping import Function


class _Disguised(str):
    """The temporary file's path, which passes Keras's check of the final name's suffix.

    The file itself must not end so, or a glob for *.h5 would find it half written.
    """

    final = ""

    def __str__(self) -> str:
        return self

    def endswith(self, suffix: Any, *bounds: Any) -> bool:
        return self.final.endswith(suffix, *bounds)


def _in_one_step(filepath: Any, write: Callable[[Any], object]) -> None:
    path = os.fspath(filepath)

    def write_disguised(temporary: str) -> None:
        # Before Python 3.12, pathlib takes a subclass of str only if it has a slash to split at.
        disguised = _Disguised(os.path.join(os.curdir, temporary))
        disguised.final = path
        try:
            write(disguised)
        except (TypeError, ValueError) as error:
            if temporary in str(error) or _Disguised.__name__ in str(error):  # It was seen through.
                raise replacing.Declined from None
            raise

    (checkpoint,) = record.at([path])
    surveys.of(checkpoint, afresh=True).sweep_beside_file(checkpoint)
    try:
        replacing.replace(path, write_disguised, sync="sync" not in _settings.disabled)
        return
    except replacing.Declined:
        pass
    write(filepath)


def _is_local(filepath: Any, *suffixes: str) -> bool:
    """False for an open file too."""
    path = os.fspath(filepath) if isinstance(filepath, (str, os.PathLike)) else None
    return isinstance(path, str) and "://" not in path and path.endswith(suffixes or "")


def save_archive(stock: Function, model: Any, filepath: Any, *args: Any, **kwargs: Any) -> Any:
    if not _is_local(filepath, ".keras"):
        return stock(model, filepath, *args, **kwargs)
    return _in_one_step(filepath, lambda path: stock(model, path, *args, **kwargs))


def save_weights(stock: Function, model: Any, filepath: Any, *args: Any, **kwargs: Any) -> Any:
    is_sharded = any(args[:1]) or kwargs.get("max_shard_size") is not None
    if is_sharded or not _is_local(filepath, ".weights.h5"):
        return stock(model, filepath, *args, **kwargs)
    return _in_one_step(filepath, lambda path: stock(model, path, *args, **kwargs))


def save_hdf5(stock: Function, model: Any, filepath: Any, overwrite: bool = True,
              *args: Any, **kwargs: Any) -> Any:
    # Without `overwrite`, Keras asks the user about the file by its name.
    if not _is_local(filepath) or (not overwrite and os.path.exists(filepath)):
        return stock(model, filepath, overwrite, *args, **kwargs)
    return _in_one_step(filepath, lambda path: stock(model, path, True, *args, **kwargs))


def save_legacy_weights(stock: Function, model: Any, filepath: Any, overwrite: bool = True,
                        save_format: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Keras 2 writes HDF5 here, or else TensorFlow's own format."""
    if save_format is None:
        is_hdf5 = _is_local(filepath, *keras.SUFFIXES)
    else:
        is_hdf5 = str(save_format).lower().strip() in ("h5", "hdf5", "keras")
    if not is_hdf5:
        return stock(model, filepath, overwrite, save_format, *args, **kwargs)
    return save_hdf5(stock, model, filepath, overwrite, save_format, *args, **kwargs)


def open_file(stock: Function, *args: Any, **kwargs: Any) -> Any:
    """BackupAndRestore keeps the epoch in a second file, and cannot resume if that is empty."""
    given = [*args, *kwargs.values()]
    if given[1:] == ["w"] and _is_local(given[0], keras.BACKUP_METADATA):
        return _text_in_one_step(given[0])
    return stock(*args, **kwargs)


@contextlib.contextmanager
def _text_in_one_step(filepath: str) -> Iterator[io.StringIO]:
    def write(path: str) -> None:
        with open(path, "w") as file:
            file.write(text.getvalue())

    text = io.StringIO()
    yield text
    _in_one_step(filepath, write)


def load_weights(stock: Function, model: Any, filepath: Any, *args: Any, **kwargs: Any) -> Any:
    return _noted(filepath, stock(model, filepath, *args, **kwargs))


def load_model(stock: Function, filepath: Any, *args: Any, **kwargs: Any) -> Any:
    return _noted(filepath, stock(filepath, *args, **kwargs))


def _noted(filepath: Any, result: Any) -> Any:
    if isinstance(filepath, paths.PATH_TYPES) and not paths.is_remote(paths.text(filepath)):
        adoption.note_restore(formats.locate(filepath))
    return result
