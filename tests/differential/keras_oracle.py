"""Which run a fit is in, and what may be deleted, skipped or set aside, from a job's journal."""
import itertools
import math

from keras_templates import aside_of


class Run:
    """One experiment, over all its restarts."""

    name = None  # What its notes call it, once one has been read.


class Model:
    """One model object of one process."""

    def __init__(self):
        self.runs = set()  # It wrote to these, or was loaded from them.
        self.just_loaded = None  # The file that it has loaded since its last fit.


class Callback:
    def __init__(self, template, monitor, mode, is_mode_known, best_only):
        self.template, self.monitor, self.best_only = template, monitor, best_only
        self.mode, self.is_mode_known = mode, is_mode_known
        self.fit = None  # Its latest.
        self.inherited_best = None
        self.adopted = []
        self.ahead = []  # The run's files of higher epochs, which it has not adopted yet.
        self.adopted_at = None  # The first epoch of the fit in which it found them.
        self.places_saved = set()  # Each (epoch, batch) since then.

    @property
    def kind(self):
        return self.template, self.monitor, self.mode

    def ranked(self, saves):
        scored = [save for save in saves if save.has_score]
        return sorted(scored, key=lambda save: save.score, reverse=self.mode == "max")

    def best(self, saves, count):
        """Where the direction is a guess, the best may be at either end."""
        ranked = self.ranked(saves)
        return ranked[:count] + ([] if self.is_mode_known else ranked[-count:])

    def beats(self, one, other):
        return one.has_score and self.ranked([other, one])[0] is one and one is not other


class Fit:
    """One callback's part in one call of `fit`. The first epoch counts from 0."""

    def __init__(self, model, run, first_epoch, is_restored):
        self.model, self.run, self.first_epoch = model, run, first_epoch
        self.is_restored, self.is_resumed = is_restored, False
        self.is_of_unknown_descent = False  # It goes on from a file or a backup that stock wrote.
        self.has_come_to_a_save = False


class Save:
    """One write of one file, or a callback's chance of it. Marks count up, so they give the order.

    `nan` names the tensors with NaN. The epoch and the batch count from 1, as in a name.
    """

    def __init__(self, path, mark, callback=None, score=None, size="small", nan=(), epoch=0,
                 batch=0):
        self.path, self.mark, self.size, self.nan = path, mark, size, set(nan)
        self.callback, self.score, self.epoch, self.place = callback, score, epoch, (epoch, batch)
        self.has_score = score is not None and not math.isnan(score)
        self.fit = callback and callback.fit
        self.returned = self.skipped = self.has_note = False
        self.must_skip = False
        self.best_count = None
        self.paths_afterwards = None  # What the job saw in the folder once the callback was done.


class Oracle:
    def __init__(self):
        self.files = {}  # The save that each path must hold.
        self.asides = {}  # The saves that each set-aside path may hold. None stands for no file.
        self.backups = {}  # The run that each backup folder names.
        self.restart({}, patched=True)

    def restart(self, settings, patched):
        self.patched = patched
        self.keep, self.adopt = settings.get("keep"), settings.get("adopt")
        self.best = settings.get("best", 1)
        self.callbacks = {}
        self.model = Model()
        self.saves_of_this_process = []

    def new_model(self):
        self.model = Model()

    def load(self, file):
        self.model.just_loaded = file
        if file.has_note:
            self.model.runs.add(file.fit.run)

    def read(self, journal):
        """The saves in a step's journal. Only the last can have neither returned nor skipped."""
        saves = []
        for event, details in journal:
            if event == "built":
                self.callbacks[details["template"]] = Callback(**details)
            elif event == "began":
                self.begin_fit(**details)
            elif event == "saving":
                details = dict(details)
                callback = self.callbacks.get(details.pop("template", None))
                saves.append(Save(callback=callback, **details))
            elif event in ("saved", "skipped"):
                saves[-1].returned, saves[-1].skipped = event == "saved", event == "skipped"
                saves[-1].paths_afterwards = details.get("paths")
        return saves

    def begin_fit(self, epoch, templates, backup, is_restored):
        """Only a restored backup or a load just before makes a fit go on with an earlier run."""
        model, resumed = self.model, None
        loaded = model.just_loaded if epoch else None
        if is_restored:
            resumed = self.backups.get(backup)
        elif loaded and loaded.has_note:
            resumed = loaded.fit.run
        model.just_loaded = None
        model.runs.add(resumed)
        run = resumed or Run()
        callbacks = [self.callbacks[template] for template in templates]
        for callback in callbacks:
            goes_on = (epoch and not (is_restored or loaded)
                       and callback.fit and callback.fit.model is model)
            callback.fit = Fit(model, callback.fit.run if goes_on else run, epoch, is_restored)
            callback.fit.is_resumed = bool(resumed)
            callback.fit.is_of_unknown_descent = bool(is_restored or loaded) and not resumed
        if backup and self.patched:
            self.backups[backup] = callbacks[0].fit.run
        elif backup and not is_restored:
            self.backups.pop(backup, None)

    def decide(self, save):
        """Takes in that a callback has come to a save, whether or not it makes it."""
        callback, fit = save.callback, save.fit
        if not (callback and self.patched):
            return
        if not fit.has_come_to_a_save:
            fit.has_come_to_a_save = True
            self.inherit(callback, fit)
        # The epoch that was in flight may have been saved just before the kill.
        reached = [file for file in callback.ahead if file.epoch <= callback.adopted_at
                   or file.epoch == callback.adopted_at + 1 and file.place <= save.place]
        callback.adopted += reached
        callback.ahead = [file for file in callback.ahead if file not in reached]
        best = callback.inherited_best
        save.must_skip = bool(best) and not callback.beats(save, best)

    def inherit(self, callback, fit):
        callback.ahead = [file for file in callback.ahead if file.fit.run is fit.run]
        if not fit.is_resumed:
            return
        files = [file for file in self.files.values() if file.has_note
                 and file.fit.run is fit.run and file.callback.kind == callback.kind]
        if callback.best_only and (fit.is_restored or self.adopt):
            candidates = files + list(filter(None, [callback.inherited_best]))
            callback.inherited_best = next(iter(callback.ranked(candidates)), None)
        if self.adopt:
            callback.adopted_at, callback.places_saved = fit.first_epoch, set()
            callback.ahead = [file for file in files
                              if file.callback is not callback and file not in callback.adopted]

    def record(self, save):
        """Takes in a save that reached the disk."""
        save.has_note = bool(save.callback and self.patched)
        save.best_count = self.keep and self.best
        self.files[save.path] = save
        self.saves_of_this_process.append(save)
        if save.has_note:
            save.fit.model.runs.add(save.fit.run)
            save.callback.places_saved.add(save.place)

    def set_aside(self, save, old, has_landed, may_lack_room):
        """Works out what the set-aside file may hold after a save over the `old` file."""
        callback = save.callback
        if not (callback and self.patched):
            return
        is_related = old and old.has_note and old.fit.run in save.fit.model.runs
        is_due = (callback.best_only and old and old.has_note and callback.beats(old, save)
                  and old.callback.monitor == callback.monitor
                  and (is_related or save.fit.is_of_unknown_descent))
        path = aside_of(callback.template)
        outcomes = set()
        for held in self.asides.get(path, {None}):
            # Nothing says which of two files is better once a script has changed its goal.
            is_comparable = held is None or held.callback.kind == callback.kind
            kept = {held}
            if is_due and (held is None or not is_comparable or callback.beats(old, held)):
                is_certain = (has_landed and not may_lack_room and is_comparable and is_related
                              and old.callback.kind == callback.kind)
                kept = {old} if is_certain else {old, held}
            if (held and has_landed and held.callback.monitor == callback.monitor
                    and held in kept and callback.beats(save, held)):
                kept.add(None)
                if save.returned and is_comparable:
                    kept.remove(held)
            outcomes |= kept
        self.asides[path] = outcomes

    def deletable(self, callback):
        """The files that the callback may delete now."""
        return set().union(*self.plans(callback))

    def overdue(self, callback):
        """The files that must be gone now, whichever process wrote them."""
        # A callback spares a name that another callback of the process may still keep.
        writers = {save.callback for save in self.saves_of_this_process} - {None, callback}
        shared = {save.path for save in self.saves_of_this_process if save.callback in writers}
        shared.update(file.path for writer in writers for file in writer.adopted)
        return [file for file in set.intersection(*self.plans(callback))
                if file.path not in shared and (file.returned or file.callback is not callback)]

    def plans(self, callback):
        """What goes, under each reading of what the documented policy leaves open."""
        if not self.keep:
            return [set()]
        orders = [lambda file: file.mark, lambda file: (file.place, file.mark)]
        return [self.beyond_the_limit(callback, *choices)
                for choices in itertools.product(orders, (False, True))]

    def beyond_the_limit(self, callback, order, by_whole_epochs):
        """Of two adopted files, either the later written or the higher numbered may be the newer.

        An epoch with several saves may be replaced `by_whole_epochs`, or batch by batch.
        """
        def is_replaced(file):
            return file.epoch > callback.adopted_at and any(
                place[0] == file.epoch if by_whole_epochs else place == file.place
                for place in callback.places_saved)

        files = sorted(self.files.values(), key=lambda file: file.mark)
        own = [file for file in files if file.callback is callback]
        replaced = [file for file in files
                    if file in callback.adopted + callback.ahead and is_replaced(file)]
        adopted = [file for file in files if file in callback.adopted and file not in replaced]
        newest = (sorted(adopted, key=order) + own)[-self.keep:]
        held = sorted(adopted + replaced, key=order) + own
        return set(held).difference(newest, callback.best(held, self.best), spared(held, newest))


def spared(held, newest):
    """For each tensor with NaN in all the newest, the last file without NaN in it."""
    diverged = set.intersection(*(file.nan for file in newest)) if newest else ()
    return [file for tensor in diverged
            for file in [file for file in held if tensor not in file.nan][-1:]]
