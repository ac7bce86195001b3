"""Named moments of a save that both sides pass through, to be killed or signalled at.

They are found in TensorFlow's file layer, below all that tfsaverfix or a source patch changes.
"""
import contextlib
import ctypes
import os
import resource
import signal

from tensorflow.python.lib.io import file_io

OF_THE_STATE = ("before state", "in state", "after state")
OF_THE_META_GRAPH = ("before meta", "in meta")

_listeners = []


def _reach(moment, path):
    name = os.path.basename(os.fsdecode(path))
    if name == "checkpoint" or name.endswith(".meta"):
        for listener in list(_listeners):
            listener(moment + (" state" if name == "checkpoint" else " meta"))


def _write(path, *args, _stock=file_io.atomic_write_string_to_file, **kwargs):
    _reach("before", path)
    _stock(path, *args, **kwargs)
    _reach("after", path)


def _rename(old, new, *args, _stock=file_io.rename, **kwargs):
    _reach("in", new)
    _stock(old, new, *args, **kwargs)


file_io.atomic_write_string_to_file = _write
file_io.rename = _rename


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


@contextlib.contextmanager
def killed_at(stage, die):
    if stage == "in data":
        # No Python runs while the tensors are written, so the kernel ends the process there.
        libc = ctypes.CDLL(None)
        libc.signal(int(signal.SIGXFSZ), libc._exit)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2, 2))
    with _listening(lambda reached: reached == stage and die()):
        yield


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
