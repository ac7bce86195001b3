"""Series whose step is inside the name, such as "cp-{step}.ckpt" or "weights.{step}-*.h5".

They are guessed from the names in a directory. In a template, * stands for any other number.
"""
import collections
import decimal
import functools
import itertools
import re
import string
from typing import Dict, Iterable, Iterator, List, Optional, Pattern, Sequence, Tuple

from .naming import LONGEST_NAME

STEP = "{step}"

_FRACTION = r"[0-9]+(?:\.[0-9]+(?![0-9]|\.[0-9])(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+)"
# A minus is a sign only after a separator, as in "reward_-1.5".
_DAY = r"(?:19|20)[0-9]{2}[-_.]?[01][0-9][-_.]?[0-3][0-9]|(?:[0-3][0-9][-_.]){2}(?:19|20)[0-9]{2}"
# A date is one number, since neither its day nor its hour counts up.
_DATE = rf"(?:{_DAY})(?:[-_T ]?[0-2][0-9](?:[-_:.]?[0-5][0-9]){{1,2}})?(?![0-9])"
_NUMBER = rf"{_DATE}|(?:(?<=[-_=])-)?(?:{_FRACTION}|(?<![a-z])(?:nan|inf)(?![a-z]))|[0-9]+"
_VALUE = r" *-?(?:[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?|nan|inf)"
_SPLIT = re.compile(rf"(?=[-0-9ni])({_NUMBER})")
_BEFORE_A_STEP = re.compile(r"(epoch|step|iter|episode|batch|(?<![a-z])(e|ep|it))[a-z]*[-_.=]?\Z",
                            re.I)
_BEFORE_A_SCORE = re.compile(r"(acc|accuracy|loss|score|reward|err|error|auc)[-_.=]?\Z", re.I)

Parts = List[str]  # Of a name: text and numbers in turn, so that the numbers have odd positions.
Guess = Tuple[str, int]  # A template and a step.


def is_template(series: str) -> bool:
    return STEP in series


def skeleton(name: str) -> Tuple[str, ...]:
    """Equal for names that differ only in their numbers."""
    return tuple(_SPLIT.split(name)[::2])


def guess(names: Iterable[str]) -> Dict[str, Guess]:
    """For each of the names that belongs to a series of two or more."""
    groups: Dict[str, List[Parts]] = collections.defaultdict(list)
    for parts in (_SPLIT.split(name) for name in names if len(name) <= LONGEST_NAME):
        groups["/".join(parts[::2])].append(parts)
    return dict(itertools.chain.from_iterable(map(_guess_group, groups.values())))


def _guess_group(group: List[Parts]) -> Iterator[Tuple[str, Guess]]:
    columns = {place: [parts[place] for parts in group] for place in range(1, len(group[0]), 2)}
    varying = {place: values for place, values in columns.items()
               if values.count(values[0]) < len(values)}
    counting = [place for place, values in varying.items() if "".join(values).isdigit()]
    if not counting:
        for place in [one for one in varying if _is_a_dotted_step(group, one)][:1]:
            yield from _guess_group([_split_at_the_dot(parts, place) for parts in group])
        return
    step = counting[0] if len(counting) == 1 else max(
        counting, key=lambda place: _likeness_to_a_step(group[0][place - 1], varying[place]))
    labels = _labels(varying, step)
    if labels:
        by_label: Dict[Tuple[str, ...], List[Parts]] = collections.defaultdict(list)
        for parts in group:
            by_label[tuple(parts[place] for place in labels)].append(parts)
        for smaller in by_label.values():
            yield from _guess_group(smaller)
        return
    template = "".join(STEP if place == step else "*" if place in varying else text
                       for place, text in enumerate(group[0]))
    yield from zip(map("".join, group), zip(itertools.repeat(template), map(int, varying[step])))


def _is_a_dotted_step(group: List[Parts], place: int) -> bool:
    """As in "yolov3.001.h5", where 3.001 is no fraction. Not so in "loss1.35.h5"."""
    before = group[0][place - 1]
    halves = [parts[place].partition(".") for parts in group]
    return (before[-1:].isalpha() and not _BEFORE_A_SCORE.search(before) and halves[0][0] != "0"
            and all(whole == halves[0][0] and rest.isdigit() for whole, _, rest in halves))


def _split_at_the_dot(parts: Parts, place: int) -> Parts:
    return [*parts[:place], *parts[place].partition("."), *parts[place + 1:]]


def _likeness_to_a_step(text_before: str, values: Sequence[str]) -> Tuple[int, ...]:
    """A word such as "epoch" counts most, then how many values there are, then an even stride."""
    numbers = sorted(set(map(int, values)))
    strides = {later - earlier for earlier, later in zip(numbers, numbers[1:])}
    word = bool(_BEFORE_A_STEP.search(text_before)) - bool(_BEFORE_A_SCORE.search(text_before))
    return word, len(numbers), -len(strides)


def _labels(varying: Dict[int, List[str]], step: int) -> List[int]:
    """The numbers that tell runs apart, as the fold does in "fold2_epoch7". Their steps repeat."""
    others = [place for place in varying if place != step]
    count = len(varying[step])
    if not others or len(set(varying[step])) == count:
        return []
    return [place for place in others if len(set(varying[place])) <= (count + 1) // 2]


def step_in(name: str, template: str) -> Optional[int]:
    """None unless the name fits the template."""
    fit = _pattern(template).fullmatch(name)
    return int(fit.group("step")) if fit else None


@functools.lru_cache(64)
def _pattern(template: str) -> Pattern[str]:
    before, after = (f"(?:{_NUMBER})".join(map(re.escape, text.split("*")))
                     for text in template.split(STEP, 1))
    return re.compile(f"{before}(?P<step>[0-9]{{1,{LONGEST_NAME}}}){after}")


def fields_in(name: str, template: str) -> Optional[Dict[str, str]]:
    """The text of each field of a callback's template. None unless it could have made the name."""
    parsed = list(string.Formatter().parse(template))
    fit = re.fullmatch("".join(re.escape(text) + ("" if field is None else f"({_VALUE})")
                               for text, field, _, _ in parsed), name)
    if fit is None:
        return None
    fields = [(field, spec or "") for _, field, spec, _ in parsed if field is not None]
    for (field, spec), text in zip(fields, fit.groups()):
        try:
            is_count = field in ("epoch", "batch") or spec.endswith("d")
            if (is_count or spec) and format((int if is_count else float)(text), spec) != text:
                return None
        except ValueError:
            return None
    return {field: text for (field, _), text in zip(fields, fit.groups())}


def rounding_of(shown: str) -> float:
    """How far a value may lie from the text that shows it."""
    return 0.4999 * 10.0 ** int(decimal.Decimal(shown).as_tuple().exponent)
