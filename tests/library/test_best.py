"""The best model survives a restart, a second `fit`, and a direction that Keras only guesses."""
import gc
import math
import os

import pytest

import disk
import tfsaverfix
from keras_runs import (
    SUFFIXES,
    backup,
    each_epoch,
    epochs_in,
    fit,
    loaded,
    model,
    needs_keras,
    needs_keras_2,
    run_epochs,
    save,
    value_in,
)
from tfsaverfix._cli import main
from training import VERSION, since, stock, tf

pytestmark = needs_keras
LOSSES, WORSE = [0.5, 0.1, 0.4, 0.3], [0.9, 0.8, 0.7]
AUC = [0.55, 0.8, 0.95, 0.9, 0.85, 0.84]
BEST, ASIDE = "best.keras", ".set-aside.best.keras"


def best(name=BEST, **options):
    return each_epoch("run/" + name, save_best_only=True, **options)


def stems():
    return sorted(name.lstrip(".").split(".")[0] for name in os.listdir("run"))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("mode, sign", [("min", 1), ("max", -1)])
def test_after_a_backup_it_goes_on_from_the_runs_best(suffix, mode, sign, messages):
    for stopped_in in (3, 4, None):
        fit(model(), [sign * loss for loss in LOSSES], best("best" + suffix, mode=mode), backup(),
            stopped_in=stopped_in)
    assert epochs_in("run") == {"best" + suffix: 2} and messages == []


@pytest.mark.unchanged
def test_after_a_backup_a_better_one_still_replaces_it():
    for stopped_in in (3, None):
        fit(model(), [*LOSSES, 0.05, 0.2], backup(), best(), stopped_in=stopped_in)
    assert epochs_in("run") == {BEST: 5} and not disk.snapshot("backup")


@needs_keras_2
@pytest.mark.parametrize("weights_only", [True, False])
def test_so_it_does_in_tensorflows_formats(weights_only):
    for stopped_in in (3, None):
        fit(model(), LOSSES, best("best", save_weights_only=weights_only), backup(),
            stopped_in=stopped_in)
    assert value_in("run/best") == 2


@pytest.mark.unchanged
def test_a_backup_does_not_go_on_from_another_jobs_best():
    fit(model(), WORSE, best(), backup(), stopped_in=2)
    fit(model(), LOSSES, best())
    fit(model(), WORSE, best(), backup())
    assert epochs_in("run") == {BEST: 3}


def test_with_adopt_a_load_with_an_initial_epoch_goes_on_from_it_too(adopt, messages):
    fit(model(), LOSSES[:3], best(), each_epoch("last/last.keras"))
    fit(loaded("last/last.keras"), LOSSES, best(), first=3)
    assert epochs_in("run") == {BEST: 2} and messages == []


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("first", [0, 1])
def test_a_reloaded_best_is_set_aside_with_one_warning(suffix, first, messages):
    name = "best" + suffix
    fit(model(), LOSSES, best(name))
    fit(loaded("run/" + name), WORSE, best(name), first=first)
    with stock():
        assert epochs_in("run") == {name: 3, ".set-aside." + name: 2}
    assert len(messages) == 1 and "run/.set-aside." + name in messages[0]
    assert tfsaverfix.latest_checkpoint("run") == "run/" + name


def test_load_model_and_another_file_of_the_run_count_as_well():
    fit(model(), LOSSES, best(), each_epoch("last/last.keras"))
    fit(tf.keras.models.load_model("last/last.keras"), WORSE, best())
    assert epochs_in("run") == {BEST: 3, ASIDE: 2}


def test_a_second_fit_of_the_same_model_sets_it_aside():
    fit(fit(model(), LOSSES, best()), WORSE, best())
    assert epochs_in("run") == {BEST: 3, ASIDE: 2}


@needs_keras_2
@pytest.mark.parametrize("weights_only", [True, False])
def test_tensorflows_formats_are_set_aside_too(weights_only):
    made = fit(model(), LOSSES, best("best", save_weights_only=weights_only))
    fit(made, WORSE, best("best", save_weights_only=weights_only))
    assert "set-aside" in stems()
    assert (value_in("run/best"), value_in("run/.set-aside.best")) == (3, 2)
    fit(made, [0.05], best("best", save_weights_only=weights_only))
    assert "set-aside" not in stems()


def test_only_the_best_is_set_aside_and_it_goes_once_it_is_beaten(messages):
    fit(model(), LOSSES, best())
    for losses in (WORSE, [0.95], [0.1]):
        fit(loaded("run/" + BEST), losses, best())
        assert epochs_in("run") == {BEST: len(losses), ASIDE: 2}
    fit(loaded("run/" + BEST), [*WORSE, 0.05], best())
    assert epochs_in("run") == {BEST: 4} and len(messages) == 1


@since(2, 13)
def test_an_unfinished_file_does_not_take_its_place(monkeypatch):
    def stop(*args, **kwargs):
        raise KeyboardInterrupt

    made = fit(fit(model(), LOSSES, best()), WORSE, best())
    os.link("run/" + BEST, "link.keras")  # So Keras writes in place.
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("h5py.Group.create_dataset", stop)
        fit(made, [0.05], best())
    gc.collect()
    fit(made, WORSE, best())
    assert epochs_in("run") == {BEST: 3, ASIDE: 2}


def test_a_run_that_diverges_does_not_cost_it():
    fit(fit(model(), LOSSES, best()), [math.nan, math.inf, 9], best())
    assert 2 in epochs_in("run").values()


def test_prune_and_keep_leave_it_and_a_pin_holds_it_when_it_is_beaten(keep_two):
    made = fit(fit(model(), LOSSES, best()), WORSE, best())
    disk.age("run")
    main(["prune", "run", "--keep", "1", "--yes"])
    assert epochs_in("run") == {BEST: 3, ASIDE: 2}
    tfsaverfix.pin("run/" + ASIDE)
    fit(made, [0.05], best())
    assert value_in("run/" + ASIDE) == 2


def test_with_numbered_names_it_warns_once_too(messages):
    made = fit(model(), [0.3, 0.2, 0.1], best("{epoch}.keras"))
    fit(made, [*WORSE, 0.6], best("{epoch}.keras"))
    assert sorted(epochs_in("run").values()) == [1, 2, 3, 3, 4] and len(messages) == 1


@pytest.mark.unchanged
def test_a_persons_file_of_that_name_is_never_touched():
    save(model(77), "run/" + ASIDE)
    fit(fit(model(), LOSSES, best()), [*WORSE, 0.05], best())
    assert epochs_in("run") == {BEST: 4, ASIDE: 77}


@pytest.mark.unchanged
@pytest.mark.parametrize("warm_up", [0, 1])
@pytest.mark.parametrize("is_pretrained", [False, True])
def test_the_next_fold_sets_nothing_aside(is_pretrained, warm_up, messages):
    save(model(), "pretrained.keras")
    for losses in (LOSSES, WORSE):
        made = loaded("pretrained.keras") if is_pretrained else model()
        if warm_up:
            fit(made, [1])
        fit(made, losses, best(), first=warm_up).load_weights("run/" + BEST)
    assert epochs_in("run") == {BEST: 3} and messages == []


@pytest.mark.unchanged
@pytest.mark.parametrize("options", [{"monitor": "loss"}, {"mode": "max"}])
def test_nor_does_another_score(options, messages):
    fit(fit(model(), LOSSES, best()), [0.05], best(**options))
    assert epochs_in("run") == {BEST: 1} and messages == []


@pytest.mark.unchanged
def test_nor_a_callback_that_saves_every_epoch_or_that_remembers_its_best(messages):
    callbacks = best(), each_epoch("run/last.keras")
    fit(fit(model(), LOSSES, *callbacks), WORSE, *callbacks)
    assert epochs_in("run") == {BEST: 2, "last.keras": 3} and messages == []


@pytest.mark.unchanged
def test_a_disk_with_no_room_to_set_it_aside_fails_no_save():
    disk.python("""
import os
from keras_runs import each_epoch, model, run_epochs
made = model(1, 400)
for loss in (0.1, 0.9):
    run_epochs(made, each_epoch("run/best.weights.h5", save_best_only=True), [{"val_loss": loss}])
made.load_weights("run/best.weights.h5")
assert os.listdir("run") == ["best.weights.h5"]
""", *disk.on_small_disk("run", 900))


def run_with_auc(**options):
    fit(model(), AUC, each_epoch("run/{epoch}.keras", monitor="val_auc", **options),
        monitor="val_auc")


guesses = pytest.mark.skipif(
    VERSION >= (2, 10) and hasattr(tf.keras.callbacks.ModelCheckpoint, "_set_monitor_op"),
    reason="from 3.11 on, Keras asks the metric")


@guesses
def test_where_keras_guesses_the_direction_both_ends_stay(keep_two, messages):
    run_with_auc()
    assert stems() == list("1356") and len(messages) == 1 and "mode=" in messages[0]


@guesses
def test_so_they_do_in_prune():
    run_with_auc()
    disk.age("run")
    main(["prune", "run", "--keep", "1", "--series", "{step}.keras", "--yes"])
    assert stems() == list("136")


@pytest.mark.parametrize("mode, survivors", [("max", "356"), ("min", "156")])
def test_mode_settles_it(mode, survivors, keep_two, messages):
    run_with_auc(mode=mode)
    assert stems() == list(survivors) and messages == []


def test_a_monitor_that_is_never_logged_is_said_once(keep_two, messages):
    run_epochs(model(), each_epoch("run/unlogged{epoch}.keras"), [{"loss": 1}] * 5)
    assert stems() == ["unlogged4", "unlogged5"]
    assert len(messages) == 1 and "no best" in messages[0] and "val_loss" in messages[0]


def test_one_that_is_logged_now_and_then_is_not(keep_two, messages):
    run_epochs(model(), each_epoch("run/{epoch}.keras"), [{}, {"val_loss": 1}, {}, {}, {}])
    assert stems() == list("245") and messages == []


@pytest.mark.parametrize("settings, survivors", [({}, "26"), ({"keep": 2, "best": 3}, "2346")])
def test_prune_spares_as_many_best_as_the_job_kept(settings, survivors):
    tfsaverfix.install(**settings)
    fit(model(), [*LOSSES, 0.6, 0.7], each_epoch("run/{epoch}.keras"))
    tfsaverfix.uninstall()
    disk.age("run")
    main(["prune", "run", "--keep", "1", "--series", "{step}.keras", "--yes"])
    assert stems() == list(survivors)


@needs_keras_2
@since(2, 15)
def test_keep_holds_for_an_asynchronous_callback_or_says_once_that_it_cannot(keep_two, messages):
    options = tf.train.CheckpointOptions(experimental_enable_async_checkpoint=True)
    made = fit(model(), LOSSES, each_epoch("run/{epoch}", save_weights_only=True, options=options))
    made._checkpoint.sync()
    assert len(messages) == 1 and "asynchronous" in messages[0]
