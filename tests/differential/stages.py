"""Named moments of a save that both sides pass through, to be stopped or signalled at.

They are found in TensorFlow's file layer and ops, below all that tfsaverfix or a patch changes.
"""
import contextlib
import ctypes
import os
import resource
import signal

import tensorflow as tf
from tensorflow.python.lib.io import file_io
from tensorflow.python.ops import gen_io_ops, io_ops

OF_THE_TENSORS = ("in data", "in index", "after tensors")
OF_THE_STATE = ("before state", "in state", "after state")
OF_THE_META_GRAPH = ("before meta", "in meta")

# No Python runs while an op writes, so a limit on the size of files has to stop it there.
# An unsharded save's data fits into the second of these, and no index does.
_BYTES_WRITTEN = {"in data": 2, "in index": 32}

_listeners = []


class Interruption(BaseException):
    """Like Ctrl-C, it passes through `except Exception`."""


def _announce(stage):
    for listener in list(_listeners):
        listener(stage)


def _reach(moment, path):
    name = os.path.basename(os.fsdecode(path))
    if name == "checkpoint" or name.endswith(".meta"):
        _announce(moment + (" state" if name == "checkpoint" else " meta"))


def _write(path, *args, _stock=file_io.atomic_write_string_to_file, **kwargs):
    _reach("before", path)
    _stock(path, *args, **kwargs)
    _reach("after", path)


def _rename(old, new, *args, _stock=file_io.rename, **kwargs):
    _reach("in", new)
    _stock(old, new, *args, **kwargs)


def _limit_files(size):
    most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.setrlimit(resource.RLIMIT_FSIZE, (size or most, most))


def _writing(stages, op, *args, **kwargs):
    """Runs an op that passes these stages. The one that writes the index ends the tensors."""
    try:
        for stage in stages:
            _announce(stage)
        result = op(*args, **kwargs)
    finally:
        _limit_files(None)
    if "in index" in stages:
        _announce("after tensors")
    return result


def _save(*args, _stock=io_ops.save_v2, **kwargs):
    return _writing(["in data"], _stock, *args, **kwargs)


def _merge(*args, _stock=gen_io_ops.merge_v2_checkpoints, **kwargs):
    if tf.executing_eagerly():
        return _writing(["in index"], _stock, *args, **kwargs)
    with tf.control_dependencies([tf.compat.v1.py_func(lambda: _announce("in index"), [], [])]):
        return _stock(*args, **kwargs)


file_io.atomic_write_string_to_file = _write
file_io.rename = _rename
io_ops.save_v2 = _save
gen_io_ops.merge_v2_checkpoints = _merge


def watch_session(session, saver_def):
    """Makes the stages of a Saver's op known."""
    def run(fetches, *args, _stock=session.run, **kwargs):
        if not (isinstance(fetches, str) and fetches == saver_def.save_tensor_name):
            return _stock(fetches, *args, **kwargs)
        if not saver_def.sharded:
            return _writing(["in data", "in index"], _stock, fetches, *args, **kwargs)
        result = _writing(["in data"], _stock, fetches, *args, **kwargs)
        _announce("after tensors")
        return result

    session.run = run


@contextlib.contextmanager
def _listening(listener):
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextlib.contextmanager
def watched():
    passed = set()
    with _listening(passed.add):
        yield passed


def _stopped_at(stage, stop):
    def listener(reached):
        if reached == stage and stage in _BYTES_WRITTEN:
            _limit_files(_BYTES_WRITTEN[stage])
        elif reached == stage:
            stop()

    return _listening(listener)


def killed_at(stage, die):
    libc = ctypes.CDLL(None)
    libc.signal(int(signal.SIGXFSZ), libc._exit)
    return _stopped_at(stage, die)


def failing_at(stage):
    """Inside an op a write fails, and elsewhere an Interruption is raised."""
    def interrupt():
        raise Interruption(stage)

    return _stopped_at(stage, interrupt)


@contextlib.contextmanager
def signalled_at(stage, handler):
    pending = [stage]

    def listener(reached):
        if reached in pending:
            pending.clear()
            os.kill(os.getpid(), signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, lambda *_: handler())
    with _listening(listener):
        yield
