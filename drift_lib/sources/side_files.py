"""Telling parts of the data from notes, among the files whose extension differs from that of a folder's data."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePath

from drift_lib.errors import UserError
from drift_lib.sources.formats import FORMAT_NAMES, UNKNOWN_FORMAT, UNSUPPORTED_EXTENSIONS, suffixes, without_suffixes
from drift_lib.sources.names import match
from drift_lib.sources.parts import Part
from drift_lib.sources.stored_file import File

_SHARED_COLUMNS = 0.5  # of the data's columns. A part may lack some, and notes may happen to have one or two
_PLAINLY_NOTES = ("readme", "license")

log = logging.getLogger(__name__)


class SideFiles:
    """Decides once for each such file of a source."""

    def __init__(self, open_part: Callable[[File], Part]) -> None:
        self.open_part = open_part
        self.is_part: dict[File, bool] = {}

    def without_notes(self, files: Sequence[File], folder: Sequence[File]) -> list[File]:
        """Return those of the files that hold rows. `folder` is all that was listed."""
        undecided = [file for file in files if file.is_side_file and file not in self.is_part]
        if undecided:
            self._decide(undecided, [file for file in folder if not file.is_side_file])
        return [file for file in files if not file.is_side_file or self.is_part[file]]

    def _decide(self, side_files: list[File], data_files: list[File]) -> None:
        by_stem = {without_suffixes(file.path): file for file in data_files}
        patterns = {_name_pattern(file) for file in data_files}
        columns = self._columns(data_files)
        for file in side_files:
            twin = by_stem.get(without_suffixes(file.path))
            is_named_as_part = not twin and _name_pattern(file) in patterns
            if file.format == UNKNOWN_FORMAT:
                if is_named_as_part and suffixes(file.path).extension in UNSUPPORTED_EXTENSIONS:
                    raise UserError(f"{file.path} is named as a part of the data. Save it as {FORMAT_NAMES}.")
                self.is_part[file] = False
                continue
            is_part = is_named_as_part or self._has_rows_of(file, columns)
            if is_part and twin:
                raise UserError(
                    f"{file.path} may be a copy of {PurePath(twin.path).name}, or hold further rows. "
                    "Choose one kind with a pattern such as *.csv, or rename it to have both read."
                )
            self.is_part[file] = is_part
        _tell_of_notes([file for file in side_files if not self.is_part[file]])

    def _columns(self, data_files: list[File]) -> list[str]:
        for file in reversed(data_files):
            with suppress(UserError):  # a damaged file is reported when its rows are read
                if names := self.open_part(file).names:
                    return names
        return []

    def _has_rows_of(self, file: File, columns: list[str]) -> bool:
        """One row is too few, since a description of the columns, such as {"amount": "float"}, looks like one."""
        try:
            part = self.open_part(file)
        except UserError:
            return False
        if not columns or len(match(columns, part.names)) < _SHARED_COLUMNS * len(columns):
            return False
        rows = 0
        for chunk in part.read([], None):
            rows += chunk.data.num_rows
            if rows > 1:
                return True
        return False


def _name_pattern(file: File) -> str:
    """Return what the names of a series have in common: part-# for part-07.csv."""
    return re.sub(r"\d+", "#", PurePath(without_suffixes(file.path)).name)


def _tell_of_notes(files: list[File]) -> None:
    paths = [file.path for file in files if _name_pattern(file).lower() not in _PLAINLY_NOTES]
    if paths:
        others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        log.warning("Left out, as not part of the data: %s%s. A pattern such as *.csv avoids this.", paths[0], others)
