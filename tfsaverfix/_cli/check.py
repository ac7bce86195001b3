"""`tfsaverfix check`: runs each probe on stock TensorFlow, then with the fixes."""
import argparse
import os
import tempfile
from typing import Callable, Dict, List, Optional

from .. import install, status, uninstall
from .._files import paths, storage
from . import _tensorflow, output

_OK = "ok"


def main(args: argparse.Namespace) -> int:
    if args.directory and paths.is_remote(args.directory):
        raise output.Refusal(f"check needs a local directory, not {args.directory}")
    tensorflow = _tensorflow.load_tensorflow()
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
    stock_faults = sum(result not in (_OK, NOT_APPLICABLE) for result in stock)
    patched_faults = sum(result != _OK and not result == on_stock == NOT_APPLICABLE
                         for result, on_stock in zip(patched, stock))
    not_applied = {fix: reason for fix, (applied, reason) in status().items() if not applied}
    if args.json:
        output.say_json({
            "tensorflow": tensorflow.__version__, "not_applied": not_applied,
            "probes": [{"fault": fault, "stock": on_stock, "patched": result}
                       for fault, on_stock, result in zip(PROBES, stock, patched)],
            "faults": {"stock": stock_faults, "patched": patched_faults}})
    else:
        output.say(f"TensorFlow {tensorflow.__version__}")
        output.table([("FAULT", "STOCK", "PATCHED"), *zip(PROBES, stock, patched)])
        output.say()
        output.say(f"Faults: {stock_faults} of {len(stock)} on stock, "
                   f"{patched_faults or 'none'} with the fixes.")
        for fix, reason in not_applied.items() if patched_faults else []:
            output.say(f"The fix {fix} is not applied: {reason}")
    return output.FAILURE if patched_faults else output.SUCCESS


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
