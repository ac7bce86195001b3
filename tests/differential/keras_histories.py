"""Plays random Keras histories on stock and with the import, and judges the import's side.

No call may fail where stock's did not. No file may be lost, except what a callback's limit may
delete. The limit must hold, with adoption also across restarts, and spare the last checkpoint
without NaN. Notes must be true, and what latest_checkpoint returns must load.
"""
import argparse
import collections
import json
import os
import sys

import keras_comparison
import keras_stories
import sides
from shrinking import report, shrink


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--package", metavar="DIR",
                        help="compare stock with the tfsaverfix in DIR, not with this checkout's")
    parser.add_argument("--show", type=int, default=2, metavar="N",
                        help="shrink and print this many histories for each kind of violation")
    parser.add_argument("--replay", type=json.loads, action="append", metavar="JSON",
                        help="play a history that was printed earlier; can be repeated")
    arguments = parser.parse_args()
    if arguments.package and not os.path.isdir(os.path.join(arguments.package, "tfsaverfix")):
        parser.error(f"no folder tfsaverfix in {arguments.package}")
    return arguments


def main():
    arguments = parse_arguments()
    histories = arguments.replay or keras_stories.histories(arguments.histories, arguments.seed)
    counts, violations = collections.Counter(), collections.Counter()
    with sides.for_keras(arguments.package) as (stock, ours, loading_side):
        print(f"stock: {stock.wait_until_ready()}")
        print(f"compared: {ours.wait_until_ready()}", flush=True)
        loading_side.wait_until_ready()
        if not stock.disk.can_be_tight:
            print("No disk is made tight: this system allows no private mount namespace.")
        reader = keras_comparison.Reader(loading_side)

        def play_uncounted(history):
            return keras_comparison.play(history, stock, ours, reader, collections.Counter())

        for history in histories:
            violation = keras_comparison.play(history, stock, ours, reader, counts)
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
