"""`tfsaverfix check`: runs each probe on stock TensorFlow, then with the fixes."""
import argparse
import os
import tempfile
from typing import Callable, Dict, List, Optional

from .. import install, status, uninstall
from .._files import paths, storage
from . import _opening, output

_OK = "ok"


def main(args: argparse.Namespace) -> int:
    if args.directory and paths.is_remote(args.directory):
        raise output.Refusal(f"check needs a local directory, not {args.directory}")
    tensorflow = _opening.load_tensorflow()
    from ._probes import NOT_APPLICABLE, PROBES  # Here, because it imports TensorFlow.

    parent = paths.real(args.directory or tempfile.gettempdir())
    try:
        scratch = tempfile.TemporaryDirectory(
            prefix="tfsaverfix-check-", dir=os.fsdecode(paths.raw(parent)))
    except OSError as error:
        raise output.Refusal(f"cannot make a folder in {args.directory or parent}: "
                             + storage.cause(error)) from None
    with scratch as folder, output.silenced():
        uninstall()
        stock = _results(PROBES, os.path.join(folder, "stock"))
        install()
        patched = _results(PROBES, os.path.join(folder, "patched"))
    output.say(f"TensorFlow {tensorflow.__version__}")
    output.table([("FAULT", "STOCK", "PATCHED"), *zip(PROBES, stock, patched)])
    stock_faults = sum(result not in (_OK, NOT_APPLICABLE) for result in stock)
    patched_faults = sum(result != _OK and not result == on_stock == NOT_APPLICABLE
                         for result, on_stock in zip(patched, stock))
    output.say()
    output.say(f"Faults: {stock_faults} of {len(stock)} on stock, "
               f"{patched_faults or 'none'} with the fixes.")
    if not patched_faults:
        return output.SUCCESS
    for fix, (applied, reason) in status().items():
        if not applied:
            output.say(f"The fix {fix} is not applied: {reason}")
    return output.FAILURE


def _results(probes: Dict[str, Callable[[str], Optional[str]]], folder: str) -> List[str]:
    results = []
    for number, probe in enumerate(probes.values()):
        try:
            results.append(probe(os.path.join(folder, str(number))) or _OK)
        except OSError as error:
            results.append(storage.cause(error))
        except Exception as error:  # Raising is one of the ways in which stock goes wrong.
            results.append("raises " + type(error).__name__)
    return results
