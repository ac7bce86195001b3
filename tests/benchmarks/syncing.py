"""What it costs to have one checkpoint on the disk before another is deleted or overwritten."""
import itertools
import os
import statistics
import subprocess

import timing

# isort: split
import tfsaverfix
import training

ELEMENTS = 64 << 20  # A checkpoint of 256 MiB.
LARGE_ROUNDS = 12
ONE_NAME_ELEMENTS = 12500000  # A checkpoint of 50 MB.
ONE_NAME_ROUNDS = 40
TINY_ROUNDS = 10
TINY_SAVES = 50  # In a row, so that each turn holds many syncs.

patched, stock = tfsaverfix.install, tfsaverfix.uninstall


def saver(directory, keep, size):
    """A function that saves the next step, and returns its prefix."""
    model, steps = training.Model(keep, size), itertools.count()

    # Model.save would also fill the variable, which hides a share of the difference.
    def save():
        with model.graph.as_default():
            return model.saver.save(model.session, directory + "/model", next(steps))

    return save


def manager(directory, keep, size):
    with training.eager():
        run, steps = training.Managed(directory, keep, size), itertools.count()

    def save():
        with training.eager():
            return run.manager.save(next(steps))

    return save


KINDS = {"Saver.save": saver, "CheckpointManager.save": manager}
if training.VERSION < (1, 12):
    del KINDS["CheckpointManager.save"]


def saver_over_one_name(directory, keep, size):
    model = training.Model(keep, size)

    def save():
        with model.graph.as_default():
            return model.saver.save(model.session, directory + "/model")

    return save


def write_over_one_name(directory, keep, size):
    with training.eager():
        checkpoint = training.Managed(directory, keep, size).checkpoint

    def save():
        with training.eager():
            return checkpoint.write(directory + "/model")

    return save


ONE_NAME_KINDS = {"Saver.save": saver_over_one_name, "Checkpoint.write": write_over_one_name}
if training.VERSION < (1, 12):
    del ONE_NAME_KINDS["Checkpoint.write"]


def at_its_limit(switch, build, directory, keep, size):
    """As `build`, but every save from now on deletes or overwrites a checkpoint."""
    switch()
    os.makedirs(directory)
    save = build(directory, keep, size)
    for _ in range(keep):
        save()
    return save


def write_back():
    """Stands in for the minutes that pass between a real job's saves."""
    subprocess.check_call(["sync", "--file-system", "."])


def with_fsync(save):
    def save_and_sync():
        directory, name = os.path.split(save())
        files = [one for one in os.listdir(directory) if one.startswith(name + ".")]
        for one in [*files, os.curdir]:
            descriptor = os.open(os.path.join(directory, one), os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    return save_and_sync


def side(switch, save, count=1):
    def turn():
        switch()
        write_back()
        return [timing.seconds(save) for _ in range(count)]

    return turn


def tiny(scaled):
    """Only some saves sync a checkpoint, and a median would leave those out."""
    for name, build in KINDS.items():
        sides = [side(switch, at_its_limit(switch, build, f"tiny/{name}/{switch.__name__}", 5, 1),
                      TINY_SAVES) for switch in (patched, stock)]
        timing.report(f"tiny {name} back to back, limit 5, mean, against stock", *timing.in_turns(
            scaled(TINY_ROUNDS), *sides, summary=statistics.mean))


def compare_large(scaled, keep, rival, around_stock=lambda save: save):
    size = scaled(ELEMENTS)
    ours = at_its_limit(patched, saver, f"large/{keep}/patched", keep, size)
    theirs = around_stock(at_its_limit(stock, saver, f"large/{keep}/stock", keep, size))
    label = f"a save of {size * 4 / 2 ** 20:,.0f} MiB, limit {keep}, mean, against {rival}"
    timing.report(label, *timing.in_turns(
        scaled(LARGE_ROUNDS), side(patched, ours), side(stock, theirs), summary=statistics.mean))


def large(scaled):
    compare_large(scaled, 5, "stock")


def large_limit_1(scaled):
    compare_large(scaled, 1, "stock plus a plain fsync", with_fsync)


def one_name(scaled):
    size = scaled(ONE_NAME_ELEMENTS)
    for name, build in ONE_NAME_KINDS.items():
        ours = at_its_limit(patched, build, f"one-name/{name}/patched", 1, size)
        theirs = with_fsync(at_its_limit(stock, build, f"one-name/{name}/stock", 1, size))
        label = f"{name} of {size * 4 / 1e6:,g} MB over one name, mean, against stock plus an fsync"
        timing.report(label, *timing.in_turns(scaled(ONE_NAME_ROUNDS), side(patched, ours),
                                              side(stock, theirs), summary=statistics.mean))


if __name__ == "__main__":
    print("TensorFlow", training.tf.__version__)
    timing.main(__doc__, tiny, large, large_limit_1, one_name)
