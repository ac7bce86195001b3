"""Which checkpoints belong together: by a final -STEP, by a guess, or because a person says so."""
import collections
import operator
from typing import Dict, Hashable, Iterable, List, Optional, Sequence, Tuple

from . import naming, templates
from .record import KERAS, Checkpoint

Membership = Tuple[str, Optional[int]]  # A series and a step.


def of_names(prefixes: Iterable[str], keras_files: Sequence[str] = ()) -> Dict[str, Membership]:
    """For the checkpoints of one directory. A Keras file's series is always a guess."""
    found = {name: naming.series_and_step(name) for name in prefixes}
    sizes = collections.Counter(map(operator.itemgetter(0), found.values()))
    # With a loss in each name, as in "model-0.52-100", every series has one checkpoint.
    loners = {naming.split_shard_pattern(name)[0]: name for name, (series, step) in found.items()
              if step is None or sizes[series] == 1}
    guesses = templates.guess([*loners, *keras_files])
    for stem, name in loners.items():
        if stem in guesses and (found[name][1] is None or _ends_in_a_variable(guesses[stem][0])):
            found[name] = guesses[stem]
    for name in keras_files:
        found[name] = guesses.get(name) or (name, None)
    return found


def _ends_in_a_variable(template: str) -> bool:
    """Not so for "fold1-100" and "fold2-100", which are two runs at one step."""
    return template.endswith((templates.STEP, "*"))


def family(checkpoint: Checkpoint) -> Hashable:
    """Equal for any two that could be of one series, whatever else the directory holds."""
    series, step = naming.series_and_step(checkpoint.name)
    return templates.skeleton(checkpoint.stem) if step is None else series


def joined(checkpoint: Checkpoint, name: str, known: Iterable[str]) -> Checkpoint:
    """The record as a member of the first of these templates that the name fits."""
    for template in filter(templates.is_template, known):
        step = templates.step_in(name, template)
        if step is not None:
            return checkpoint._replace(series=template, step=step)
    return checkpoint


def assigned(checkpoints: Iterable[Checkpoint], wanted: Sequence[str]) -> List[Checkpoint]:
    """Puts those that fit a series which a person has named into it, whatever was guessed."""
    result = []
    for one in checkpoints:
        if one.series not in wanted:
            series, step = naming.series_and_step(one.name)
            is_plain = series in wanted and one.format != KERAS
            one = one._replace(series=series, step=step) if is_plain else joined(
                one, one.stem, wanted)
        result.append(one)
    return result


def in_order_of_saving(one_series: Iterable[Checkpoint]) -> List[Checkpoint]:
    ordered = sorted(one_series, key=lambda one: (-1 if one.step is None else one.step, one.time))
    # A final save often has no step, as in "model" after "model-9".
    if ordered[0].step is None and ordered[0].time > ordered[-1].time:
        ordered.append(ordered.pop(0))
    return ordered


def listed(names: Iterable[str]) -> str:
    """For a message."""
    every = sorted(set(names))
    return ", ".join(every[:10]) + (", ..." if every[10:] else "") or "none"
