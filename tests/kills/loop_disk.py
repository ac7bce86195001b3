"""A small ext4 disk in an image file, and what a power cut would leave of it. Needs root."""
import contextlib
import os
import subprocess
import tempfile

SIZE = 12 << 20


def make(image):
    with open(image, "wb") as handle:
        handle.truncate(SIZE)
    # Lazy initialisation would write to the image while it is being copied.
    subprocess.check_call(["mkfs.ext4", "-q", "-b", "4096", "-O", "has_journal",
                           "-E", "lazy_itable_init=0,lazy_journal_init=0", image])


@contextlib.contextmanager
def mounted(image, folder):
    """The kernel frees the loop device when the mount ends, or when its namespace does."""
    # By default ext4 starts to write a file that replaces another, and a cut only rarely beats it.
    subprocess.check_call(["mount", "-o", "loop,noauto_da_alloc", image, folder])
    try:
        yield
    finally:
        subprocess.check_call(["umount", folder])


def write_back(folder):
    """Does for this disk alone what the kernel does after half a minute."""
    subprocess.check_call(["sync", "--file-system", folder])


def cut_power(image, folder, remains):
    """Copies what the mounted image holds. Data that is only in the kernel's memory is lost.

    The cut comes just after a commit of the journal, so every rename and deletion has lasted.
    """
    # Syncing a new file commits the whole journal, but writes no other file's data.
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as handle:
        os.fsync(handle.fileno())
    subprocess.check_call(["cp", "--sparse=always", image, remains])
