"""What a Saver carries over a restart: the earlier run's list, and the milestone schedule."""
import math
from typing import Any, Dict, List, Optional

from .. import _settings
from .._checkpoints.evidence import NO_MILESTONES
from .._checkpoints.record import Checkpoint
from .._log import warn
from .._retention import adoption, divergence, milestones, rules
from .._retention import ledger as ledgers
from .._retention.adoption import EarlierList
from .._retention.ledger import Entry
from . import tensorflow_modules as tf


def inherit(saver: Any, saved: Checkpoint, state_name: str, queue: List[Entry]) -> None:
    """Puts an earlier run's checkpoints on the list, or says that they are left behind."""
    earlier = adoption.claim(saved, state_name, _settings.adopt)
    if earlier is None:
        return
    ledger = ledgers.of(saver)
    known = ledger.evictions.waiting() + ledger.records(queue + saver._last_checkpoints)
    stranded = adoption.stranded(earlier, saved, {checkpoint.key for checkpoint in known})
    if not _settings.adopt:
        if stranded:
            adoption.say_left_behind(stranded)
        return
    # A time from a clock that ran ahead would make every one of them a milestone.
    saver._last_checkpoints[:0] = ledger.adopt([
        checkpoint._replace(time=min(checkpoint.time, saved.time)) for checkpoint in stranded])
    if _keeps_a_schedule(saver) and earlier.checkpoints:
        _resume_the_schedule(saver, earlier, saved.time)


def one_at_a_time(saver: Any, surplus: List[Entry]) -> List[Entry]:
    """Those that go now. Stock deletes one at each save, so a list never drops to a lower limit."""
    ledger, limit = ledgers.of(saver), saver.saver_def.max_to_keep
    staying = max(len(surplus) - 1, 0)
    if ledger.backlog and ledger.backlog[0] == limit:  # Else an unpinned one would never go.
        staying = min(staying, ledger.backlog[1])
    elif staying:
        staying -= _was_spared_for_nan(saver, surplus[0])  # Stock would have deleted it by now.
        if staying:
            warn("%s checkpoint(s) beyond max_to_keep=%s stay, since a save deletes only one, as "
                 "on stock TensorFlow. To reach the limit at once, set TFSAVERFIX_ADOPT=1",
                 staying, limit)
    ledger.backlog = limit, staying
    return surplus[:len(surplus) - staying]


def _was_spared_for_nan(saver: Any, entry: Entry) -> bool:
    """Whether, until this save, it headed the list as a diverged run's last without NaN."""
    earlier = saver._last_checkpoints[:-1]
    return (earlier[:1] == [entry]
            and 0 in divergence.LastWithoutNaN().keeps(ledgers.of(saver).records(earlier)))


def _resume_the_schedule(saver: Any, earlier: EarlierList, now: float) -> None:
    ledger, listed = ledgers.of(saver), saver._last_checkpoints
    recorded = {checkpoint.key: min(checkpoint.time, now)
                for checkpoint in earlier.checkpoints if checkpoint.time}
    # Recovered entries carry file times. The state's are the ones that the schedule began with.
    entries = list(listed)
    retimed = []
    for (prefix, time), checkpoint in zip(entries, ledger.records(entries)):
        if time != math.inf and not ledger.wrote(prefix):
            time = recorded.get(checkpoint.key, time)
        retimed.append((prefix, time))
    listed[:len(entries)] = retimed
    start = earlier.period_start or min(time for _, time in listed)
    saver._next_checkpoint_time = min(start, now) + _period(saver)


def schedule(saver: Any, entries: List[Entry]) -> Dict[str, Any]:
    """The state fields from which an adopting run goes on with the milestone schedule."""
    if not (_keeps_a_schedule(saver) and tf.STATE_HAS_TIMESTAMPS):
        return {}
    return {"all_model_checkpoint_timestamps": [time for _, time in entries],
            "last_preserved_timestamp": saver._next_checkpoint_time - _period(saver)}


def milestone_rule(saver: Any) -> Optional[milestones.Milestones]:
    """None if the schedule has to outlive this process, and the state file cannot hold it."""
    period, due = _period(saver), saver._next_checkpoint_time
    if not _keeps_a_schedule(saver):
        return milestones.SaverMilestones(period, due)
    if tf.STATE_HAS_TIMESTAMPS:
        return milestones.AdoptingSaverMilestones(period, due, tf.saver.time.time())
    return None


def take_milestones(saver: Any, evicted: List[Checkpoint]) -> rules.Rule:
    """The rule that spares the milestones among these. Moves the Saver's schedule past them."""
    rule = milestone_rule(saver)
    if rule is None:
        following = [time for _, time in saver._last_checkpoints if time >= evicted[-1].time]
        return milestones.LastOfEachPeriod(_period(saver), min(following, default=evicted[-1].time))
    saver._next_checkpoint_time = rule.mark_after(evicted)
    return rule


def _period(saver: Any) -> float:
    return float(saver.saver_def.keep_checkpoint_every_n_hours * 3600)


def _keeps_a_schedule(saver: Any) -> bool:
    """Whether the milestone schedule has to outlive this process."""
    return _settings.adopt and 0 < saver.saver_def.keep_checkpoint_every_n_hours < NO_MILESTONES
