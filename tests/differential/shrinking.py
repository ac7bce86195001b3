"""Makes a history with a violation short, and prints it."""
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
