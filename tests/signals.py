"""Makes a race repeatable: a signal handler saves at a chosen line of another save."""
import os
import signal
import sys


def save_with_a_signal_at_each_line(save, handler):
    """Each round interrupts one more line of TensorFlow's Saver or of the package."""
    interrupted = set()
    pending = []

    def trace(frame, event, argument):
        file = frame.f_code.co_filename
        if not (file.endswith("training/saver.py") or "tfsaverfix/_" in file):
            return None
        if event == "line" and pending and (file, frame.f_lineno) not in interrupted:
            interrupted.add((file, frame.f_lineno))
            pending.clear()
            os.kill(os.getpid(), signal.SIGUSR1)
        return trace

    former = signal.signal(signal.SIGUSR1, lambda *_: handler())
    try:
        while not pending:
            pending.append(True)
            sys.settrace(trace)
            save()
            sys.settrace(None)
            yield
    finally:
        sys.settrace(None)
        signal.signal(signal.SIGUSR1, former)
