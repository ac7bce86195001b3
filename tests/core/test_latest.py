"""Which of a series is the latest, when no state file says."""
import pytest

from tfsaverfix._checkpoints import latest, record


def written(text):
    """The text 8@0 4@60 is step 8, and step 4 a minute later."""
    pairs = (word.split("@") for word in text.split())
    return record.by_series(record.named("run", "model-" + step)._replace(
        soundness=record.WHOLE, time=float(time)) for step, time in pairs)[0]


@pytest.mark.parametrize("saves, step", [
    ("1@0 2@1 3@2", 3), ("3@0 1@0 2@0", 3),
    ("1@0 2@1 7@6 8@7 3@7200 4@7201", 4), ("1@0 7@1 8@2 3@20 4@21", 4), ("8@0 5@3600", 5),
    ("1@0 2@200 3@400 7@1200 8@1400 4@1900 5@2100", 5), ("1@0 10@1 11@2 2@3 3@9 4@10", 11),
    ("1@0 7@21600 8@25200 3@28900 4@32500", 4), ("8@0 1@0.01 7@0.02 2@0.03 3@900 4@960", 4),
], ids=["in order", "alike", "rollback", "quick restart", "two files", "minutes", "a stalled copy",
        "long epochs",
        "after a copy"])
def test_a_run(saves, step):
    assert latest.on_disk(written(saves)).step == step


@pytest.mark.parametrize("order", ["5 8 1 7 3 2 6 4", "8 7 6 5 4 3 2 1", "1 10 11 2 3 4 5 6"])
@pytest.mark.parametrize("pace", [0.004, 5, 900])
def test_the_times_of_a_copy_say_nothing(order, pace):
    saves = " ".join(f"{step}@{count * pace}" for count, step in enumerate(order.split()))
    assert latest.on_disk(written(saves)).step == max(map(int, order.split()))
