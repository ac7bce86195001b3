"""What the import costs a running job, beside stock TensorFlow."""
import functools
import gc
import itertools
import os
import tracemalloc

import directories
import timing

# isort: split
import tfsaverfix
import training

FILES = 100000
EPOCHS = 500
ROUNDS = 40
CALLS = 10  # In a row, so that the first call after a switch does not set the median.

patched, stock = tfsaverfix.install, tfsaverfix.uninstall


def side(switch, build, *arguments):
    """One side of a comparison. `build` returns a function that times one call."""
    switch()
    timed = build(*arguments)

    def turn():
        switch()
        return [timed() for _ in range(CALLS)]

    return turn


def saver(directory):
    os.makedirs(directory, exist_ok=True)
    model, steps = training.Model(keep=5), itertools.count()
    return lambda: timing.seconds(model.save, directory + "/model", next(steps))


def manager(directory):
    os.makedirs(directory, exist_ok=True)
    with training.eager():
        run, steps = training.Managed(directory, keep=5), itertools.count()

    def timed():
        with training.eager():
            return timing.seconds(run.save, next(steps))

    return timed


def look_up(directory):
    training.train(directory + "/model", range(5), keep=5)
    return functools.partial(timing.seconds, training.tf.train.latest_checkpoint, directory)


def saver_of_epochs(directory, keep, earlier_epochs):
    model, epochs = training.Model(keep), itertools.count()

    def timed():
        epoch = next(epochs)
        os.makedirs(f"{directory}/epoch{epoch}")
        return timing.seconds(model.save, f"{directory}/epoch{epoch}/model", epoch)

    for _ in range(earlier_epochs):
        timed()
    return timed


def new_savers(directory, series):
    steps = itertools.count()

    def timed():
        model = training.Model(keep=5)
        with model.session:
            return timing.seconds(model.save, f"{directory}/{series}", next(steps))

    return timed


KINDS = {"Saver.save": saver, "CheckpointManager.save": manager}
if training.VERSION < (1, 12):
    del KINDS["CheckpointManager.save"]


def save(scaled):
    for name, build in KINDS.items():
        timing.report(f"{name}, against stock", *timing.in_turns(
            scaled(ROUNDS), side(patched, build, "save/patched/" + name),
            side(stock, build, "save/stock/" + name)))


def latest_checkpoint(scaled):
    timing.report("latest_checkpoint, against stock", *timing.in_turns(
        scaled(ROUNDS), side(patched, look_up, "latest/patched"),
        side(stock, look_up, "latest/stock")))


def crowded(scaled):
    files = scaled(FILES)
    for name, build in dict(KINDS, latest_checkpoint=look_up).items():
        timing.report(f"{name} among {files:,} files, against an empty directory", *timing.in_turns(
            scaled(ROUNDS), side(patched, build, directories.crowded(files)),
            side(patched, build, "empty/" + name)))


def epochs(scaled):
    count = scaled(EPOCHS)
    for keep in (5, None):
        label = f"a directory for each epoch, after {count:,}, max_to_keep={keep}, against stock"
        timing.report(label, *timing.in_turns(
            scaled(10), side(patched, saver_of_epochs, f"epochs/patched/{keep}", keep, count),
            side(stock, saver_of_epochs, f"epochs/stock/{keep}", keep, count)))


def new_saver(scaled):
    files = scaled(FILES)
    directory = directories.crowded(files)
    timing.report(f"a new Saver's save among {files:,} files, against stock", *timing.in_turns(
        scaled(5), side(patched, new_savers, directory, "patched"),
        side(stock, new_savers, directory, "stock")))


def heap(scaled):
    def size_after(saves):
        for _ in range(saves):
            save_once()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    count = scaled(1000)
    for name, switch in (("patched", patched), ("stock", stock)):
        switch()
        save_once = saver("heap/" + name)
        tracemalloc.start()
        warm = size_after(scaled(100))
        growth = size_after(count) - warm
        tracemalloc.stop()
        print(f"Python heap growth over {count:,} saves, {name}: {growth / 1024:.0f} KiB")


if __name__ == "__main__":
    print("TensorFlow", training.tf.__version__)
    timing.main(__doc__, save, latest_checkpoint, crowded, epochs, new_saver, heap)
