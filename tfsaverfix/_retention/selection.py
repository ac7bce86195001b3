"""Which checkpoints the user has told `prune` to touch, or to leave."""
import fnmatch
import os
from typing import Iterator, List, NamedTuple, Optional, Sequence

from .._checkpoints import scan
from .._checkpoints.inventory import Directory
from .._checkpoints.record import Checkpoint
from .._checkpoints.series import Series
from .._files import paths

EXCLUDED = "excluded by --exclude"
GUESSED = "its series is a guess; --series names it"


class Selection(NamedTuple):
    top: str = ""
    series: Sequence[str] = ()  # Empty means every series that is no guess.
    excluded: Sequence[str] = ()  # Glob patterns.

    def regrouped(self, directories: List[Directory]) -> List[Directory]:
        return [directory._replace(checkpoints=scan.regrouped(directory.checkpoints, self.series))
                for directory in directories] if self.series else directories

    def reason_to_leave(self, series: Series) -> Optional[str]:
        if self.series:
            return None if series.name in self.series else "not named by --series"
        return GUESSED if series.is_template else None

    def protects(self, checkpoint: Checkpoint, directory: Directory) -> Optional[str]:
        if self.excluded and any(self.matching(directory, (checkpoint.name, *checkpoint.files))):
            return EXCLUDED
        reason = self.reason_to_leave(checkpoint.series)
        # A leftover is known by its name, whatever series it was to join.
        return None if reason == GUESSED and checkpoint.soundness.is_leftover else reason

    def matching(self, directory: Directory, names: Sequence[str]) -> Iterator[str]:
        """The patterns that match one of these entries, or a folder on the way to them."""
        spellings = {spelling for name in names
                     for spelling in self._spellings(directory.shown(name))}
        for pattern in self.excluded:
            tidy = _comparable(os.path.normpath(pattern))
            # "**/best" also means a "best" at the top, and "lr[0.1]" also means itself.
            forms = {tidy, tidy[3:] if tidy.startswith("**/") else tidy}
            if forms & spellings or any(fnmatch.filter(spellings, form) for form in forms):
                yield pattern

    def _spellings(self, path: str) -> Iterator[str]:
        """Each run of the parts below the top, also with the top before it as typed and in full."""
        below = _comparable(path[len(self.top.rstrip(paths.SEPARATORS)):]).strip("/").split("/")
        for end in range(1, len(below) + 1):
            for start in range(end):
                yield "/".join(below[start:end])
            whole = os.path.join(self.top, *below[:end])
            yield _comparable(os.path.normpath(whole))
            yield _comparable(os.path.abspath(whole))


def _comparable(path: str) -> str:
    return paths.fold_case(path.replace(os.sep, "/"))
