"""Named moments of a Keras save, to be killed or interrupted at.

They are found in h5py and in Python's audit events, below all that tfsaverfix changes.
"""
import functools
import os
import signal
import sys

import h5py

_AUDITED = {"os.rename": "before rename", "os.remove": "before deletion"}
_armed = []


class Interruption:
    """One signal. A save that never passes its stage gets it as soon as it has returned."""

    def __init__(self, stage, how, announce):
        self.stage, self.announce = stage, announce
        self.signal = signal.SIGINT if how == "ctrl-c" else signal.SIGKILL
        self.tensors = 0

    def arm(self):
        # A shell starts a background job with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.stage in _AUDITED.values():
            _listen_to_audit_events()
        _armed[:] = [self]

    def disarm(self):
        _armed.clear()

    def fire(self, stage="after save"):
        self.disarm()
        self.announce(stage)
        os.kill(os.getpid(), self.signal)


def _reach(stage):
    if _armed and _armed[0].stage == stage:
        _armed[0].fire(stage)


def _audit(event, arguments):
    if event in _AUDITED:
        _reach(_AUDITED[event])


@functools.lru_cache(maxsize=None)
def _listen_to_audit_events():
    """A hook slows all of Python and cannot be removed, so only a job that needs it has one."""
    sys.addaudithook(_audit)


def _create_dataset(*args, _stock=h5py.Group.create_dataset, **kwargs):
    if _armed:
        _armed[0].tensors += 1
        _reach(f"before tensor {_armed[0].tensors}")
    return _stock(*args, **kwargs)


h5py.Group.create_dataset = _create_dataset
