"""Plays one Keras history on both sides, and judges the import's side after each step."""
import collections
import fnmatch
import hashlib
import json
import os
from pathlib import Path

import keras_notes
import keras_oracle
from disks import ROOT
from keras_templates import as_series, position

HOME = "elsewhere"  # The jobs' working directory. Its folder `run` starts empty.
MARKS_A_STEP = 1000

Played = collections.namedtuple("Played", "outcome journal")


class Violation(Exception):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class SidesParted(Exception):
    """Stock failed or resumed from less, so the rest of the history cannot be compared."""


class Reader:
    """Says what really loads, by loading it in a stock process of its own."""

    def __init__(self, side):
        self.side, self.marks = side, {}

    def mark_in(self, disk, path):
        file = Path(disk.at(HOME, path))
        if not file.is_file():
            return None
        key = file.name.endswith(".weights.h5"), hashlib.sha256(file.read_bytes()).digest()
        if key not in self.marks:
            outcome = self.side.ask("mark_in", path=str(file))
            self.marks[key] = None if outcome.failed else outcome.value
        return self.marks[key]


def journal_of(side):
    return Path(side.disk.root + ".journal")


def pages_by_path(side):
    pages = collections.Counter()
    for folder, name, file in side.disk.files(HOME):
        pages[os.path.relpath(os.path.join(folder, name), HOME)] += file.pages
    return pages


def events(played, name):
    return [details for event, details in played.journal if event == name]


def finished_saves(played):
    pairs = zip(played.journal, played.journal[1:])
    return {(details["path"], details["mark"])
            for (_, details), (next_event, _) in pairs if next_event == "saved"}


class Comparison:
    def __init__(self, stock, ours, reader, counts):
        self.stock, self.ours, self.reader, self.counts = stock, ours, reader, counts
        self.oracle = keras_oracle.Oracle()
        self.mark = 0
        self.templates = []
        self.next_epoch = 0
        self.attempted = set()
        self.torn = set()  # The paths where a save in place was cut short.
        self.was_killed = self.has_backed_up_nan = False
        self.running = True  # The jobs of the history before may be.
        self.restart()
        for side in (stock, ours):
            side.disk.reset()

    def restart(self, patched=True, **settings):
        self.settings, self.patched = settings, patched
        self.oracle.restart(settings if patched else {})
        if self.running:
            self.stock.end_job()
            self.ours.end_job()
        self.running = False

    def start_jobs(self):
        if self.running:
            return
        for side in (self.stock, self.ours):
            outcome = side.ask("start", cwd=f"{ROOT}/{HOME}", journal=str(journal_of(side)),
                               settings=self.settings, patched=self.patched)
            if outcome.failed:
                raise Violation("the start failed", outcome.value)
        self.running = True

    def age(self):
        """An hour passes while no job runs, so leftovers may go."""
        self.restart(self.patched, **self.settings)
        for side in (self.stock, self.ours):
            side.disk.age(3600)

    def load(self, template=None, back=0):
        """Loads the template's newest file that both sides have, or one so many before it."""
        files = [file for file in self.oracle.files.values()
                 if file.callback and file.callback.template == template]
        files.sort(key=lambda file: file.mark, reverse=True)
        for file in files[back:] + files[:back]:
            if self.reader.mark_in(self.stock.disk, file.path) == file.mark:
                self.judge_calls(*self.on_both_sides("load", path=file.path))
                self.oracle.loaded.append(file.path)
                self.next_epoch = (position(template, file.path) or (self.next_epoch,))[0]
                return

    def save(self, path="run/last.keras", **options):
        self.write("save", path=path, **options)

    def upload(self, **options):
        self.write("upload", **options)

    def fit(self, templates=(), scores=(None,), from_zero=False, repeat=0, **options):
        """Goes on from the last fit or load, or from so many epochs before it as to `repeat`."""
        self.templates += [template for template in templates if template not in self.templates]
        initial_epoch = 0 if from_zero else max(self.next_epoch - repeat, 0)
        self.next_epoch = initial_epoch + len(scores)
        self.has_backed_up_nan |= "backup" in options and "nan" in options
        self.write("fit", templates=templates, scores=scores, initial_epoch=initial_epoch,
                   **options)

    def on_both_sides(self, request, room=None, **arguments):
        self.start_jobs()
        if room is not None:
            is_noting = self.settings.get("keep") or self.settings.get("adopt")
            self.leave_room(room, len(arguments.get("scores", ())) if is_noting else 0)
        results = []
        for side in (self.stock, self.ours):
            journal_of(side).write_text("")
            outcome = side.ask(request, **arguments)
            if room is not None:
                side.disk.limit(None)
            lines = journal_of(side).read_text().splitlines()
            results.append(Played(outcome, [json.loads(line) for line in lines]))
        return results

    def leave_room(self, room, most_notes):
        """The import is not charged for a note, or for what a kill left it and not stock."""
        stock_pages = pages_by_path(self.stock)
        larger_of_each = stock_pages | pages_by_path(self.ours)
        self.stock.disk.limit(sum(stock_pages.values()) + room)
        self.ours.disk.limit(sum(larger_of_each.values()) + room + most_notes)

    def write(self, request, room=None, **arguments):
        self.mark += MARKS_A_STEP
        if not self.ours.disk.can_be_tight:
            room = None
        on_stock, played = self.on_both_sides(request, room, mark=self.mark, **arguments)
        for signal in events(played, "signalled"):
            self.counts["{how} {stage}".format(**signal)] += 1
        self.counts["steps on a tight disk"] += room is not None
        self.was_killed |= played.outcome.job_is_gone

        self.judge_calls(on_stock, played)
        saves = self.oracle.read(played.journal)
        self.counts["saves"] += sum(not save.skipped for save in saves)
        self.judge_files(saves, in_place=room is not None or not self.patched)
        self.judge_notes(saves, may_lack_room=room is not None)
        self.judge_skips(saves, on_stock, played)
        if not on_stock.outcome.failed:
            self.judge_strays()
        # Once h5py has met a full disk, its next call in that process may crash, on stock too.
        met_a_full_disk = room is not None and on_stock.outcome.failed
        if on_stock.outcome.job_is_gone or played.outcome.job_is_gone or met_a_full_disk:
            self.restart(self.patched, **self.settings)
        self.judge_latest()
        if on_stock.outcome.failed or events(on_stock, "began") != events(played, "began"):
            raise SidesParted

    def judge_calls(self, on_stock, played):
        if played.outcome.failed and not on_stock.outcome.failed:
            raise Violation("only the import " + played.outcome.kind, played.outcome.value)
        if on_stock.outcome.failed:
            self.counts["steps where stock " + on_stock.outcome.kind] += 1
        stock_began, began = events(on_stock, "began"), events(played, "began")
        if stock_began and began and began[0]["epoch"] < stock_began[0]["epoch"]:
            raise Violation("resumed from a lower epoch", f"{began}, not {stock_began}")

    def judge_skips(self, saves, on_stock, played):
        """A save is left out only where save_best_only goes on from a noted best, and always is."""
        due_skips = [save for save in saves if save.callback and save.callback.must_skip(save)
                     and save.first_epoch]
        for save in due_skips:
            if save.returned:
                raise Violation("a save did not beat the noted best", save.path)
        stock_began, began = events(on_stock, "began"), events(played, "began")
        if stock_began and began and began != stock_began:
            return
        left_out = finished_saves(on_stock) - finished_saves(played)
        excused = {(save.path, save.mark) for save in due_skips}
        self.counts["saves skipped for a noted best"] += len(left_out & excused)
        for path, mark in sorted(left_out - excused):
            if self.reader.mark_in(self.stock.disk, path) == mark:
                raise Violation("a save was left out", path)

    def judge_files(self, saves, in_place):
        """Every file holds its last save, unless the limit could delete it."""
        last_saves = {save.path: save for save in saves if not save.skipped}
        for save in saves:
            self.oracle.decide(save)
            if not save.skipped:
                self.attempted.add(save.path)
                if save is not last_saves[save.path] or self.has_landed(save, in_place):
                    self.torn.discard(save.path)
                    self.oracle.record(save)
            if save.callback:
                self.judge_limit(save, saves)

        for path, file in self.oracle.files.items():
            if self.reader.mark_in(self.ours.disk, path) != file.mark:
                raise Violation(self.kind_of_loss(file, saves), path)

    def judge_limit(self, save, saves):
        """Holds what a callback deleted at one save to what it may delete, and to what it must."""
        callback, paths = save.callback, save.paths_afterwards
        if paths is None:  # The save was cut short, so the disk is still as it left it.
            paths = list(filter(self.exists, self.oracle.files))
        gone = [file for path, file in self.oracle.files.items()
                if path.startswith("run/") and path not in paths]
        deletable = self.oracle.deletable(callback)
        for file in gone:
            if file not in deletable:
                raise Violation(self.kind_of_loss(file, saves), file.path)
        overdue = [file.path for file in self.oracle.overdue(callback) if file not in gone]
        if overdue and save.returned:
            raise Violation("the limit leaks", sorted(overdue))
        for file in gone:
            del self.oracle.files[file.path]
            whose = "own" if file.callback is callback else "adopted"
            self.counts["deleted: " + whose + (", with a note" if file.has_note else "")] += 1
        self.counts["saves with NaN"] += bool(save.nan) and save.returned

    def judge_notes(self, saves, may_lack_room):
        for save in saves:
            if self.oracle.files.get(save.path) is not save:
                continue
            note = keras_notes.note_in(Path(self.ours.disk.at(HOME, save.path)).read_bytes())
            if note and not save.has_note:
                raise Violation("a note that nobody asked for", save.path)
            if note and keras_notes.wrong_fields(note, save):
                raise Violation("a wrong note", (save.path, keras_notes.wrong_fields(note, save)))
            if save.has_note and not note and not may_lack_room:
                raise Violation("a note is missing", save.path)
            save.has_note = bool(note)

    def has_landed(self, save, in_place):
        """Whether the file must hold this save. Forgets a file that the save was free to ruin."""
        found = self.reader.mark_in(self.ours.disk, save.path)
        if found == save.mark:
            return True
        if in_place and found is None and self.exists(save.path):
            if self.reader.mark_in(self.stock.disk, save.path) is None:
                self.oracle.files.pop(save.path, None)
                self.torn.add(save.path)
                return False
        return save.returned

    def exists(self, path):
        return os.path.lexists(self.ours.disk.at(HOME, path))

    def kind_of_loss(self, file, saves):
        if file.path.startswith("upload"):
            return "an open handle did not see the save"
        if self.exists(file.path):
            return "a file does not hold its last save"
        template = file.callback and file.callback.template
        writers = [save.callback for save in saves if save.callback]
        if template not in [writer.template for writer in writers]:
            return "another model's file was deleted"
        series = [other for other in self.oracle.files.values()
                  if other.callback and other.callback.template == template]
        if file in file.callback.ranked(series)[:self.oracle.best]:
            whose = "the callback's" if file.callback in writers else "an earlier run's"
            return whose + " best was deleted"
        if any(other.nan - file.nan for other in series):
            return "a file without NaN was deleted out of turn"
        return "a file was deleted out of turn"

    def judge_strays(self):
        extra = set(pages_by_path(self.ours)) - set(pages_by_path(self.stock)) - self.attempted
        # Keras 2 backs up through a CheckpointManager, which keeps its last one without NaN.
        backups = [path for path in extra if path.startswith("backup/chief/ckpt-")]
        if self.has_backed_up_nan and len({path.partition(".")[0] for path in backups}) == 1:
            extra.difference_update(backups)
        for path in sorted(extra):
            if not (self.was_killed and ".tmp" in path):
                raise Violation("a stray file was left", path)

    def judge_latest(self):
        series = [spell(template) for template in self.templates[-2:]
                  for spell in (as_series, os.path.basename)]
        outcome = self.ours.ask("latest", directory=f"{ROOT}/{HOME}/run", series=[None] + series)
        if outcome.failed:
            raise Violation("latest_checkpoint " + outcome.kind, outcome.value)
        for template in self.templates[-2:]:
            self.judge_noted_latest(template, outcome.value[os.path.basename(template)])
        for answer in filter(None, outcome.value.values()):
            path = os.path.relpath(answer, self.ours.disk.at(HOME))
            self.counts["answers of latest_checkpoint"] += 1
            if self.reader.mark_in(self.ours.disk, path) is None and self.can_be_told_torn(path):
                raise Violation("the latest does not load", path)

    def judge_noted_latest(self, template, answer):
        """Where every file of a series has a note, its latest is the one that was written last."""
        pattern = as_series(template).replace("{step}", "*")
        names = fnmatch.filter(os.listdir(self.ours.disk.at(HOME, "run")), pattern)
        files = [self.oracle.files.get("run/" + name) for name in names]
        if files and all(file and file.has_note and file.callback.template == template
                         for file in files):
            self.counts["answers of latest_checkpoint from notes"] += 1
            last = max(files, key=lambda file: file.mark)
            if answer is None:
                raise Violation("a noted series has no latest", template)
            if answer != self.ours.disk.at(HOME, last.path):
                raise Violation("the latest is not the last written", f"{answer}, not {last.path}")

    def can_be_told_torn(self, path):
        """A .weights.h5 file does not list its tensors. Only a file before it shows a lack."""
        if path not in self.torn or not path.endswith(".weights.h5"):
            return True
        for template in self.templates:
            place = position(template, path)
            others = filter(None, (position(template, other) for other in self.oracle.files))
            if place and any(other < place for other in others):
                return True
        return False


def play(history, stock, ours, reader, counts):
    """Returns the history's first violation, or None."""
    comparison = Comparison(stock, ours, reader, counts)
    try:
        for action, arguments in history:
            counts["step: " + action] += 1
            getattr(comparison, action)(**arguments)
    except SidesParted:
        counts["histories that ended where the sides parted"] += 1
    except Violation as violation:
        return violation
    return None
