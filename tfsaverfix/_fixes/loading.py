"""Loading from paths that TensorFlow's C++ readers would take for a pattern."""
import contextlib
from typing import Any, Iterator, List

from .. import _checkpoint, _links, _paths, _storage, _tensorflow
from .._wrapping import Function, Patch


def patches() -> List[Patch]:
    readers = _tensorflow.module(
        "training.py_checkpoint_reader", "pywrap_tensorflow_internal", "pywrap_tensorflow")
    found = [
        Patch(_tensorflow.saver, "Saver.restore", saver_restore),
        Patch(readers, "NewCheckpointReader", new_reader),
        Patch(_tensorflow.module("ops.io_ops"), "restore_v2", restore_v2),
    ]
    if _tensorflow.objects:
        found.append(
            Patch(_tensorflow.objects, _tensorflow.OBJECT_SAVER + ".restore", objects_restore))
    v1_models = _tensorflow.optional_module("saved_model.load_v1_in_v2")
    if v1_models:
        found.append(Patch(v1_models, "_EagerSavedModelLoader.restore_variables", v1_model_restore))
    return found


def saver_restore(stock: Function, self: Any, sess: Any, save_path: Any,
                  *args: Any, **kwargs: Any) -> Any:
    with _loadable(save_path) as path:
        return stock(self, sess, path, *args, **kwargs)


def objects_restore(stock: Function, self: Any, save_path: Any, *args: Any, **kwargs: Any) -> Any:
    with _loadable(save_path) as path:
        return stock(self, path, *args, **kwargs)


def new_reader(stock: Function, filepattern: Any, *args: Any, **kwargs: Any) -> Any:
    with _loadable(filepattern) as path:
        return stock(path, *args, **kwargs)


def restore_v2(stock: Function, prefix: Any, *args: Any, **kwargs: Any) -> Any:
    """init_from_checkpoint and warm starts put the prefix into the graph this way."""
    with _loadable(prefix) as path:
        return stock(path, *args, **kwargs)


def v1_model_restore(stock: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
    with _loadable(self._variables_path) as self._variables_path:
        return stock(self, *args, **kwargs)


@contextlib.contextmanager
def _loadable(prefix: Any) -> Iterator[Any]:
    """Yields a spelling that loads, and keeps a link's name out of error messages."""
    if not isinstance(prefix, _paths.PATH_TYPES):  # A tensor, or None.
        yield prefix
        return
    spelled = _paths.text(prefix)
    remote = _paths.is_remote(spelled)
    path = _checkpoint.locate(spelled).prefix if remote else _paths.tidy(spelled)
    characters = _paths.glob_characters(_checkpoint.split_shard_pattern(path)[0])
    if not characters:
        yield prefix if path == spelled and isinstance(prefix, bytes) else path
    elif _loads_as_it_is(path, characters):
        yield path
    elif remote:
        raise _refusal(spelled, characters)
    else:
        checkpoint = _checkpoint.locate(path)
        link = _links.plain_prefix(checkpoint)
        try:
            yield link
        except ValueError as error:
            if link in str(error):
                error.args = (str(error).replace(link, spelled),)
            raise
        except _tensorflow.errors.OpError as error:
            if link not in error.message:
                raise
            message = error.message.replace(link, spelled)
            # The reader's glob saw nothing, although the files are there. The error's type varies.
            if "matching files" in message and _checkpoint.is_whole(checkpoint):
                message = _advice(spelled, characters, "another host") + "\n" + message
            raise type(error)(error.node_def, error.op, message) from None


def _loads_as_it_is(path: str, characters: str) -> bool:
    """The readers glob for the index only to tell V2 from V1, then open the prefix literally."""
    index = path + _checkpoint.INDEX
    checkpoint = _checkpoint.locate(path)
    if not _storage.exists(checkpoint.prefix + _checkpoint.INDEX):
        return False
    # These match themselves, except in a relative path in the oldest releases.
    if not characters.strip("*?") and _tensorflow.VERSION >= (1, 4):
        return True
    with contextlib.suppress(_tensorflow.errors.OpError):
        return _paths.is_remote(path) and bool(_tensorflow.file_io.get_matching_files(index))
    return False


def _refusal(prefix: str, characters: str) -> Exception:
    error: Exception = ValueError(_advice(prefix, characters, "a remote file system"))
    if not _checkpoint.exists(_checkpoint.locate(prefix)):
        error = _tensorflow.errors.NotFoundError(None, None, "No checkpoint at " + prefix)
    return error


def _advice(prefix: str, characters: str, where: str) -> str:
    return ("Cannot load {}: TensorFlow reads {} in the path as a pattern, and the local link "
            "with which tfsaverfix avoids that is of no use on {}. Rename or copy the checkpoint "
            "to a path without it.").format(
                prefix, " and ".join("'%s'" % character for character in characters), where)
