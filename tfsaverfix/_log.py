"""The package's one way to speak inside a host program, and the audit log."""
import functools
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import logging

# The prefix names the source where logging is not configured and prints bare messages.
_PREFIX = "tfsaverfix: "
_INFO = 20  # As in the logging module.
# A pipe that nobody reads must not hold up a job.
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NONBLOCK", 0)

_audit_setting = _audit_path = ""


@functools.lru_cache(None)
def _logger() -> "logging.Logger":
    import logging  # Here, to keep `import tfsaverfix` quick.

    return logging.getLogger("tfsaverfix")


def is_informing() -> bool:
    return bool(_audit_path) or _logger().isEnabledFor(_INFO)


def inform(message: str, *args: object) -> None:
    _logger().info(_PREFIX + message, *args)


def warn(message: str, *args: object) -> None:
    _logger().warning(_PREFIX + message, *args)
    audit("warning: " + message % args)


@functools.lru_cache(1024)
def warn_once(message: str, *args: object) -> None:
    """Warns only the first time, for what a polling loop or every save would repeat."""
    warn(message, *args)


def audit_to(path: str) -> None:
    """Sets the log's path: "-" is standard error, and "" none. A chdir does not move it."""
    global _audit_setting, _audit_path
    if path != _audit_setting:
        _audit_setting = _audit_path = path
        try:
            _audit_path = path if path in ("", "-") else os.path.join(os.getcwd(), path)
        except OSError:  # The working directory was deleted.
            pass


def audit(event: str) -> None:
    """Appends a line in one write, so that the file can be shared and rotated."""
    if not _audit_path:
        return
    import socket  # Here, to keep `import tfsaverfix` quick.

    script = (getattr(sys, "argv", None) or [""])[0] or "python"
    event = f"{event}  ({script} on {socket.gethostname()})"
    line = f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} [{os.getpid()}] {printable(event)}\n"
    if _audit_path == "-":
        try:
            sys.stderr.write(line)
        except (OSError, ValueError, AttributeError):  # It is closed, so nothing can be said.
            pass
        return
    try:
        descriptor = os.open(_audit_path, _APPEND, 0o666)
        try:
            os.write(descriptor, line.encode())
        finally:
            os.close(descriptor)
    except OSError as error:
        _say_once_that_it_failed(_audit_path, error.strerror)


@functools.lru_cache(None)
def _say_once_that_it_failed(path: str, cause: str) -> None:
    _logger().warning(_PREFIX + "cannot write to TFSAVERFIX_LOG, %s: %s", path, cause)


def printable(text: str) -> str:
    """Turns control characters, and bytes that are not UTF-8, into \\xNN."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escaped(character)
                   for character in text)


def _escaped(character: str) -> str:
    is_a_raw_byte = "\udc80" <= character <= "\udcff"  # JSON can spell the other surrogates too.
    encoded = character.encode("utf-8", "surrogateescape" if is_a_raw_byte else "surrogatepass")
    return "".join(f"\\x{byte:02x}" for byte in encoded)
