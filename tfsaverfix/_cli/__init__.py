"""The `tfsaverfix` command. Each subcommand's module is imported only when it runs."""
import gc
import importlib
from typing import List, Optional

from . import _arguments, output


def main(argv: Optional[List[str]] = None) -> int:
    gc.disable()  # It would take a third of the time on a large directory, which makes no cycles.
    output.write_errors.clear()
    is_latest = False  # Its status 1 tells a script to start from scratch, so no failure has that.
    try:
        args = _arguments.parser().parse_args(argv)
        is_latest = args.subcommand == "latest"
        module = {"unpin": "pin", "disable": "enable"}.get(args.subcommand, args.subcommand)
        status: int = importlib.import_module("." + module, __name__).main(args)
        if output.write_errors:
            error = output.write_errors[0]
            if not isinstance(error, BrokenPipeError):  # With `| head`, there is nothing to say.
                output.complain(f"cannot write to standard output: {error.strerror}")
            return output.USAGE if is_latest else output.FAILURE
        return status
    except output.Refusal as refusal:
        output.complain(str(refusal))
        return output.USAGE
    except KeyboardInterrupt:
        output.complain("interrupted; the command can be run again")
        return 130
    except Exception as error:
        if not is_latest:
            raise
        output.complain(f"cannot find the latest: {error!r}")
        return output.USAGE
    finally:
        gc.enable()
