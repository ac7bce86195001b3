"""The package's one way to speak inside a host program."""


def warn(message: str, *args: object) -> None:
    import logging  # Here, to keep `import tfsaverfix` quick.

    # The prefix names the source where logging is not configured and prints bare messages.
    logging.getLogger("tfsaverfix").warning("tfsaverfix: " + message, *args)
