"""The `tfsaverfix` command. Each subcommand's module is imported only when it runs."""
import importlib
import os
import sys
from typing import List, Optional

from . import _arguments, _output


def main(argv: Optional[List[str]] = None) -> int:
    args = _arguments.parser().parse_args(argv)
    try:
        if args.needs_tensorflow:
            _import_tensorflow()
        status: int = importlib.import_module("." + args.subcommand, __name__).main(args)
        return status
    except _output.Refusal as refusal:
        _output.complain(str(refusal))
        return _output.USAGE
    except KeyboardInterrupt:
        _output.complain("interrupted; the command can be run again")
        return 130
    except BrokenPipeError:  # As with `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _output.FAILURE


def _import_tensorflow() -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    try:
        with _output.silenced():
            importlib.import_module("tensorflow")  # First, so that the fixes can install.
            importlib.import_module("tfsaverfix._tensorflow")
    except Exception as error:  # A broken installation raises all kinds.
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
            raise _output.Refusal(
                f"TensorFlow is not installed for {sys.executable}. Install tfsaverfix where you "
                "train, or run: pip install tensorflow") from None
        raise _output.Refusal(
            "cannot use the installed TensorFlow: " + " ".join(str(error).split())) from None
