"""Gives callers the exceptions that stock TensorFlow would."""
import contextlib
from typing import Iterator

from .._files import storage
from . import tensorflow_modules as tf


@contextlib.contextmanager
def as_tensorflows() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error.__cause__, tf.errors.OpError):
            raise error.__cause__ from None
        denied = isinstance(error, PermissionError)
        kind = tf.errors.PermissionDeniedError if denied else tf.errors.FailedPreconditionError
        raise kind(None, None, f"{error.filename!r}; {storage.cause(error)}") from None


def message(error: Exception) -> str:
    return str(error.message if isinstance(error, tf.errors.OpError) else error)


def set_message(error: Exception, text: str) -> None:
    """In place, so that the type and the traceback stay."""
    if isinstance(error, tf.errors.OpError):
        error._message = text
    else:
        error.args = (text,)
