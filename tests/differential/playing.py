"""Plays histories, makes those with a violation short, and prints the result."""
import argparse
import collections
import json


def simpler(history, position):
    """The history without one step, and then without each of that step's options."""
    action, arguments = history[position]
    yield history[:position] + history[position + 1:]
    for name in sorted(set(arguments) - {"old", "new", "to"}):
        rest = {key: value for key, value in arguments.items() if key != name}
        yield history[:position] + [[action, rest]] + history[position + 1:]


def shrink(history, violation, play):
    """Takes far fewer plays than Hypothesis's shrinker, and lets a long run go on meanwhile."""
    position = len(history) - 1
    while position >= 0:
        for candidate in simpler(history, position):
            found = play(candidate)
            if found and found.kind == violation.kind:
                history, violation = candidate, found
                position = min(position, len(history) - 1)
                break
        else:
            position -= 1
    return history, violation


def report(history, violation):
    steps = ",\n  ".join(json.dumps(step) for step in history)
    print(f"\nVIOLATION {violation}\n--replay '[\n  {steps}]'", flush=True)


def parser_for(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--histories", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--show", type=int, default=2, metavar="N",
                        help="shrink and print this many histories for each kind of violation")
    parser.add_argument("--replay", type=json.loads, action="append", metavar="JSON",
                        help="play a history that was printed earlier; can be repeated")
    return parser


def play_all(histories, play, arguments):
    """`play` takes a history and a counter, and returns any violation. This returns the status."""
    counts, violations = collections.Counter(), collections.Counter()
    for history in histories:
        violation = play(history, counts)
        if violation:
            violations[violation.kind] += 1
            if arguments.replay or violation.kind.endswith("hung"):  # Each play would wait.
                report(history, violation)
            elif violations[violation.kind] <= arguments.show:
                report(*shrink(history, violation, lambda less: play(less, collections.Counter())))
    print()
    counts.update({"VIOLATION: " + kind: count for kind, count in violations.items()})
    for name, count in sorted(counts.items()):
        print(f"{count:7}  {name}")
    print(f"{len(histories)} histories, {sum(violations.values())} with a violation "
          f"(seed {arguments.seed})")
    return 1 if violations else 0
