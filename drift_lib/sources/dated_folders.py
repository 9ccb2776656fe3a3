"""Choosing the files that may hold a window's rows, where folders are named by date.

A folder's date may be that of the load, and so proves nothing about rows that came late. Unless the user promises
otherwise with `prune: true`, a file in a folder of another date is skipped only if its own timestamps allow that.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import Span
from drift_lib.sources.base import Clock
from drift_lib.sources.partitions import folder_span, partition_values
from drift_lib.sources.stored_file import File

_REQUESTS_AT_ONCE = 16  # to an object store, where opening a file is mostly waiting
_REMEMBERED_SOURCES = 8  # the rows, the labels and the reference of a few monitors

log = logging.getLogger(__name__)


class DatedFolders:
    """`find_times` returns the span of a file's dated rows, or None if it has none. It is called once for a file."""

    def __init__(self, config: SourceConfig, clock: Clock | None, find_times: Callable[[File], Span | None]) -> None:
        self.timestamp = clock.column if clock else None
        self.prune = config.prune
        self.find_times = find_times
        self.times = _known_times(config.model_dump_json(), clock)
        self.unreadable: set[File] = set()  # not kept for later runs, since a change of permissions may mend one

    def not_promised_away(self, files: list[File], span: Span) -> list[File]:
        """Leave out what `prune: true` lets us skip unopened."""
        return list(self.windows_by_file(files, [span])) if self.prune else files

    def windows_by_file(self, files: Sequence[File], windows: Sequence[Span]) -> dict[File, list[int]]:
        """Return the indexes of the windows that each file may have rows of. Files of no window are left out."""
        starts, ends = np.array(windows, np.int64).T

        def overlapping(span: Span | None) -> np.ndarray:
            return (starts < span.end) & (span.start < ends) if span else np.zeros(len(windows), bool)

        folders = {file: span for file in files if (span := self._folder_span(file))}
        in_doubt = [] if self.prune else [file for file, span in folders.items() if not overlapping(span).all()]
        own_times = self._own_times(in_doubt, folders)
        found = {}
        for file in files:
            if file not in folders:
                found[file] = list(range(len(windows)))
            elif (may_hold := overlapping(folders[file]) | overlapping(own_times.get(file))).any():
                found[file] = np.flatnonzero(may_hold).tolist()
        return found

    def _folder_span(self, file: File) -> Span | None:
        if not self.timestamp or self.prune is False:
            return None
        return folder_span(partition_values(file.relative_path), self.timestamp)

    def _own_times(self, files: list[File], folders: dict[File, Span]) -> dict[File, Span | None]:
        """Return the span of each file's rows.

        An unreadable file must not stop every window. It is taken to hold rows of its folder's date, and rows as
        late as any that the other files have. The windows that may need it then fail, and are read once it is mended.
        """
        self._examine_all(files)
        times = {file: self.times.get(file) for file in files}
        if unreadable := self.unreadable.intersection(files):
            self._examine_all(list(folders))
            delays = [folder.start - rows.start for file, folder in folders.items() if (rows := self.times.get(file))]
            longest_delay = max([0, *delays])
            for file in unreadable:
                times[file] = Span(folders[file].start - longest_delay, folders[file].end)
        return times

    def _examine_all(self, files: list[File]) -> None:
        new_files = [file for file in files if file not in self.times and file not in self.unreadable]
        if all(file.system.type_name == "local" for file in new_files):
            for file in new_files:
                self._examine(file)
            return
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            list(pool.map(self._examine, new_files))

    def _examine(self, file: File) -> None:
        try:
            self.times[file] = self.find_times(file)
        except UserError as error:  # an outage is raised, since the next try may get the file's rows
            if not self.unreadable:
                log.warning("A file cannot be searched for late rows. %s", error)
            self.unreadable.add(file)


@lru_cache(maxsize=_REMEMBERED_SOURCES)
def _known_times(settings: str, clock: Clock | None) -> dict[File, Span | None]:
    """Return the record that a process keeps of one source's files. One that has changed is another `File`."""
    return {}
