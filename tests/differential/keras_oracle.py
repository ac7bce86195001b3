"""What the limit may delete and what it must, worked out from a job's journal alone."""
from keras_templates import position


class Callback:
    def __init__(self, template):
        self.template = template
        self.has_saved = False
        self.adoptable = []


class Save:
    """One write of one file. Marks count up, so they also give the order of the saves."""

    def __init__(self, path, mark, callback=None, score=None, size="small"):
        self.path, self.mark, self.size = path, mark, size
        self.callback, self.score = callback, score
        self.returned = False


def best_of(saves, template, count=1):
    scored = [save for save in saves if save.score is not None]
    scored.sort(key=lambda save: save.score, reverse="accuracy" in template)
    return scored[:count]


def may_count_as_newer(save, other, callback):
    """Of two adopted files, either the later written or the higher numbered may be the newer."""
    if save.mark > other.mark:
        return True
    if callback in (save.callback, other.callback):
        return False
    return position(callback.template, save.path) >= position(callback.template, other.path)


class Oracle:
    def __init__(self):
        self.files = {}  # The save that each path must hold.
        self.restart({})

    def restart(self, settings):
        self.keep, self.adopt = settings.get("keep"), settings.get("adopt")
        self.callbacks = {}
        self.loaded = []
        self.saves_of_this_process = []

    def read(self, journal):
        """The saves in a step's journal. Only the last can have failed to return."""
        saves = []
        for event, details in journal:
            if event == "built":
                self.callbacks[details["template"]] = Callback(details["template"])
            elif event == "saving":
                details = dict(details)
                callback = self.callbacks.get(details.pop("template", None))
                saves.append(Save(callback=callback, **details))
            elif event == "saved":
                saves[-1].returned = True
            elif event == "skipped":
                saves.pop()
        return saves

    def record(self, save):
        """Takes in a save that reached the disk. Returns the saves that may now be deleted."""
        self.files[save.path] = save
        self.saves_of_this_process.append(save)
        callback = save.callback
        if not (callback and self.keep):
            return []
        if self.adopt and not callback.has_saved:
            callback.adoptable = self.adoptable(save)
        callback.has_saved = True
        held = [file for file in self.files.values()
                if file.callback is callback or file in callback.adoptable]
        return self.beyond_the_limit(held, callback)

    def adoptable(self, first_save):
        """The files of the callback's template, up to a loaded one that the save goes on from."""
        template = first_save.callback.template
        start = position(template, first_save.path)
        loaded = [position(template, path) for path in self.loaded]
        resumed_from = [place for place in loaded if place and place <= start]
        if not resumed_from:
            return []
        fitting = [file for file in self.files.values() if position(template, file.path)]
        return [file for file in fitting if position(template, file.path) <= max(resumed_from)]

    def beyond_the_limit(self, held, callback):
        def is_among_the_newest(file):
            newer = [other for other in held
                     if other is not file and may_count_as_newer(other, file, callback)]
            return len(newer) < self.keep

        spared = self.spared(held, callback)
        return [file for file in held if file not in spared and not is_among_the_newest(file)]

    def spared(self, held, callback):
        """What stays beside the newest."""
        return best_of(held, callback.template)

    def overdue(self, callback):
        """The callback's files that are still there, although its limit is past them."""
        if not self.keep:
            return []
        # A callback spares a name that another callback of the process may still keep.
        shared = {save.path for save in self.saves_of_this_process
                  if save.callback not in (None, callback)}
        own = [file for file in self.files.values() if file.callback is callback and file.returned]
        return [file for file in self.beyond_the_limit(own, callback) if file.path not in shared]
