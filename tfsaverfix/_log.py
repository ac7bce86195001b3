"""The package's one way to speak inside a host program."""
import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    import logging

# The prefix names the source where logging is not configured and prints bare messages.
_PREFIX = "tfsaverfix: "
_INFO = 20  # As in the logging module.


@functools.lru_cache(None)
def _logger() -> "logging.Logger":
    import logging  # Here, to keep `import tfsaverfix` quick.

    return logging.getLogger("tfsaverfix")


def is_informing() -> bool:
    return _logger().isEnabledFor(_INFO)


def inform(message: str, *args: object) -> None:
    _logger().info(_PREFIX + message, *args)


def warn(message: str, *args: object) -> None:
    _logger().warning(_PREFIX + message, *args)


@functools.lru_cache(1024)
def warn_once(message: str, *args: object) -> None:
    """For what a polling loop or every save would repeat."""
    warn(message, *args)


def printable(text: str) -> str:
    """Control characters and bytes that are not UTF-8 become \\xNN."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "".join(
        f"\\x{byte:02x}" for byte in character.encode("utf-8", "surrogateescape"))
        for character in text)
