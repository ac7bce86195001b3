"""What the limit may delete and what it must, worked out from a job's journal alone."""
import itertools
import math

from keras_templates import position


class Callback:
    def __init__(self, template, monitor, mode, best_only):
        self.template, self.monitor, self.mode, self.best_only = template, monitor, mode, best_only
        self.first_epoch = self.next_epoch = None  # Of its unbroken run of epochs, counted from 0.
        self.resumed_at = None  # Its first epoch when it inherited.
        self.has_decided = False
        self.run = None  # The callback that began the experiment at epoch 0, if that is known.
        self.inherited_best = None
        self.noted = []  # The noted files that it has taken over.
        self.ahead = []  # Those of higher epochs, which it has not.
        self.unnoted = []  # It may have taken these over, but need not have.
        self.has_saved = False
        self.places_saved = set()  # Each (epoch, batch) since it inherited.

    def begin_epoch(self, epoch):
        if epoch != self.next_epoch:
            self.first_epoch = epoch
        self.next_epoch = epoch + 1

    def ranked(self, saves):
        scored = [save for save in saves if save.has_score]
        return sorted(scored, key=lambda save: save.score, reverse=self.mode == "max")

    def must_skip(self, save):
        """Whether save_best_only has gone on from a best that this save does not beat."""
        best = self.inherited_best
        return bool(self.best_only and best and self.ranked([best, save])[0] is best)


class Save:
    """One write of one file, or a callback's chance of it. Marks count up, so they give the order.

    `nan` names the tensors with NaN. The epoch and the batch count from 1, as in a name.
    """

    def __init__(self, path, mark, callback=None, score=None, size="small", nan=(), epoch=0,
                 batch=0):
        self.path, self.mark, self.size, self.nan = path, mark, size, set(nan)
        self.callback, self.score, self.epoch, self.place = callback, score, epoch, (epoch, batch)
        self.has_score = score is not None and not math.isnan(score)
        self.first_epoch = callback and callback.first_epoch
        self.returned = self.skipped = self.has_note = False
        self.paths_afterwards = None  # What the job saw in the folder once the callback was done.


class Oracle:
    def __init__(self):
        self.files = {}  # The save that each path must hold.
        self.restart({})

    def restart(self, settings):
        self.keep, self.adopt = settings.get("keep"), settings.get("adopt")
        self.best = settings.get("best", 1)
        self.callbacks = {}
        self.loaded = []
        self.saves_of_this_process = []

    def writes_notes(self, save):
        return bool(save.callback and (self.keep or self.adopt))

    def read(self, journal):
        """The saves in a step's journal. Only the last can have neither returned nor skipped."""
        saves = []
        for event, details in journal:
            if event == "built":
                self.callbacks[details["template"]] = Callback(**details)
            elif event == "epoch":
                self.callbacks[details["template"]].begin_epoch(details["epoch"])
            elif event == "saving":
                details = dict(details)
                callback = self.callbacks.get(details.pop("template", None))
                saves.append(Save(callback=callback, **details))
            elif event in ("saved", "skipped"):
                saves[-1].returned, saves[-1].skipped = event == "saved", event == "skipped"
                saves[-1].paths_afterwards = details.get("paths")
        return saves

    def decide(self, save):
        """Takes in that a callback has come to a save, whether or not it makes it."""
        callback = save.callback
        if callback and not callback.has_decided:
            callback.has_decided = True
            callback.run = self.run_to_go_on_with(save) if save.first_epoch else callback
        if not (callback and self.adopt and save.first_epoch):
            return
        if callback.resumed_at is None:
            callback.resumed_at = save.first_epoch
            callback.ahead = self.adoptable(callback)
            callback.inherited_best = next(iter(callback.ranked(callback.ahead)), None)
        if not callback.has_saved:
            callback.unnoted = self.adoptable_without_a_note(save)
        # The epoch that was in flight may have been saved just before the kill.
        reached = [file for file in callback.ahead if file.epoch <= callback.resumed_at
                   or file.epoch == callback.resumed_at + 1 and file.place <= save.place]
        callback.noted += reached
        callback.ahead = [file for file in callback.ahead if file not in reached]

    def record(self, save):
        """Takes in a save that reached the disk."""
        save.has_note = self.writes_notes(save)
        self.files[save.path] = save
        self.saves_of_this_process.append(save)
        if save.callback and save.callback.resumed_at:
            save.callback.has_saved = True
            save.callback.places_saved.add(save.place)

    def adoptable(self, callback):
        """The noted files of the callback's template, monitor and direction, of any epoch."""
        def kind(writer):
            return writer.template, writer.monitor, writer.mode

        return [file for file in self.files.values() if file.has_note
                and file.callback is not callback and kind(file.callback) == kind(callback)
                and file.callback.run in (callback.run, None)]

    def run_to_go_on_with(self, first_save):
        """That of the file which the job has loaded, or else of the one written last."""
        template = first_save.callback.template
        files = [file for file in self.files.values() if self.adopt and file.has_note
                 and file.callback.template == template and file.callback.run]
        loaded = [file for file in files if file.path in self.loaded[-1:]
                  and file.place <= first_save.place]
        last = max(loaded or files, key=lambda file: file.mark, default=None)
        return last and last.callback.run

    def adoptable_without_a_note(self, first_save):
        """The files that show the monitored value, up to a loaded one that a save goes on from."""
        template = first_save.callback.template
        start = position(template, first_save.path)
        loaded = [position(template, path) for path in self.loaded]
        resumed_from = [place for place in loaded if place and place <= start]
        if not resumed_from or "{" + first_save.callback.monitor not in template:
            return []
        fitting = [file for file in self.files.values()
                   if not file.has_note and position(template, file.path)]
        return [file for file in fitting if position(template, file.path) <= max(resumed_from)]

    def deletable(self, callback):
        """The files that the callback may delete now."""
        return set().union(*self.plans(callback))

    def overdue(self, callback):
        """The files that must be gone now, whichever run wrote them."""
        # A callback spares a name that another callback of the process may still keep.
        writers = {save.callback for save in self.saves_of_this_process} - {None, callback}
        shared = {save.path for save in self.saves_of_this_process if save.callback in writers}
        shared.update(file.path for writer in writers for file in writer.noted + writer.unnoted)
        return [file for file in set.intersection(*self.plans(callback))
                if file.path not in shared and (file.returned or file.callback is not callback)]

    def plans(self, callback):
        """What goes, under each reading of what the documented policy leaves open."""
        if not self.keep:
            return [set()]
        orders = [lambda file: file.mark, lambda file: (file.place, file.mark)]
        return [self.beyond_the_limit(callback, order, *choices) for order in orders
                for choices in itertools.product((False, True), repeat=3)]

    def beyond_the_limit(self, callback, order, with_unnoted, by_whole_epochs, counting_all):
        """Of two adopted files, either the later written or the higher numbered may be the newer.

        An epoch with several saves may be replaced `by_whole_epochs`, or batch by batch. A file
        that the callback does not hold may count as one that stays without NaN, or not.
        """
        def is_replaced(file):
            return file.epoch > callback.resumed_at and any(
                place[0] == file.epoch if by_whole_epochs else place == file.place
                for place in callback.places_saved)

        files = sorted(self.files.values(), key=lambda file: file.mark)
        own = [file for file in files if file.callback is callback]
        replaced = [file for file in files
                    if file in callback.noted + callback.ahead and is_replaced(file)]
        adopted = [file for file in files if file not in replaced + own
                   and (file in callback.noted or with_unnoted and file in callback.unnoted)]
        in_line = sorted(adopted, key=order) + own
        held = sorted(adopted + replaced, key=order) + own
        staying = in_line[-self.keep:] + callback.ranked(held)[:self.best]
        bystanders = [file for file in files if counting_all and file not in held
                      and position(callback.template, file.path)]
        return set(held).difference(staying, self.spared(held, staying + bystanders))

    def spared(self, held, staying):
        """For a tensor with NaN in all that stay, the newest file without NaN in it."""
        diverged = set.intersection(*(file.nan for file in staying)) if staying else ()
        return [file for tensor in diverged
                for file in [file for file in held if tensor not in file.nan][-1:]]
