"""Plays random histories on stock TensorFlow and with the import, and compares the two.

With the import no call may fail where stock's did not, no file may be lost, no resumed step may be
lower, and the disk may not hold more. differences.py lists the exceptions.
"""
import argparse
import collections
import json
import os
import sys

import comparison
import machine
import sides
from shrinking import report, shrink


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--patched", metavar="DIR",
                        help="compare stock with the TensorFlow in DIR, without the import")
    parser.add_argument("--show", type=int, default=2, metavar="N",
                        help="shrink and print this many histories for each kind of violation")
    parser.add_argument("--replay", type=json.loads, action="append", metavar="JSON",
                        help="play a history that was printed earlier; can be repeated")
    arguments = parser.parse_args()
    if arguments.patched and not os.path.isdir(arguments.patched):
        parser.error(f"no such directory: {arguments.patched}")
    return arguments


def main():
    arguments = parse_arguments()
    counts, violations = collections.Counter(), collections.Counter()
    with sides.both(arguments.patched) as both:
        def play_uncounted(history):
            return comparison.play(history, both, collections.Counter())

        histories = arguments.replay or machine.histories(arguments.histories, arguments.seed)
        for title, side in zip(("stock", "compared"), both):
            print(f"{title}: {side.wait_until_ready()}", flush=True)
        if not both[0].disk.can_be_tight:
            print("No disk is made tight: this system allows no private mount namespace.")
        for history in histories:
            violation = comparison.play(history, both, counts)
            counts.update("step: " + action for action, _ in history if action != "save")
            counts["saves with a signal"] += sum("signal" in options for _, options in history)
            if violation:
                violations[violation.kind] += 1
                if arguments.replay or violation.kind.endswith("hung"):  # Each play would wait.
                    report(history, violation)
                elif violations[violation.kind] <= arguments.show:
                    report(*shrink(history, violation, play_uncounted))

    print()
    counts.update({"VIOLATION: " + kind: count for kind, count in violations.items()})
    for name, count in sorted(counts.items()):
        print(f"{count:7}  {name}")
    print(f"{len(histories)} histories, {sum(violations.values())} with a violation "
          f"(seed {arguments.seed}, {sum(os.times()[:4]):.0f} s of CPU)")
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
