"""`tfsaverfix latest`: what latest_checkpoint returns, for a script."""
import argparse

from .._checkpoints import latest, latest_on_disk, state
from .._files import paths, storage
from . import _opening, output


def main(args: argparse.Namespace) -> int:
    if paths.is_remote(args.directory):
        _opening.load_file_system(args.directory)
    try:
        found = latest.find(args.directory, args.series)
    except (latest_on_disk.SeveralSeries, state.Unusable, OSError) as error:
        # Not status 1, which a script takes to mean that it should start from scratch.
        raise output.Refusal(storage.cause(error)) from None
    if found is None:
        return output.FAILURE
    output.write(found + "\n")
    return output.SUCCESS
