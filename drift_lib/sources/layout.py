"""Where a CSV file's table begins, and what separates its cells."""

import csv
import re
from collections import Counter
from contextlib import suppress
from io import StringIO
from itertools import islice
from typing import NamedTuple

from drift_lib.errors import UserError

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # for a file of one column
_ROWS = 200
_VALUE = re.compile(r"[-+]?\d[-\d.,:/ TZe+]*")


class Layout(NamedTuple):
    delimiter: str
    skipped: int  # lines above the first row, with the header
    header: list[str]  # as many cells as the rows have; a column without a name has ""


class _Row(NamedTuple):
    cells: list[str]
    last_line: int

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def find_layout(head: str, where: str, delimiter: str | None, skip_rows: int | None) -> Layout:
    """The layout that the first lines of a file show. `delimiter` and `skip_rows` are what the user has said."""
    lines = list(StringIO(head, newline=""))
    start = skip_rows or 0
    if skip_rows is None and (declared := re.match(r'"?sep=(.)"?\r?\n', head)):
        start, delimiter = 1, delimiter or declared[1]
    tables = {mark: _rows(lines, start, mark) for mark in delimiter or _DELIMITERS}
    delimiter = delimiter or max(tables, key=lambda mark: _fit(tables[mark]))
    rows = tables[delimiter]
    if not rows:
        return Layout(delimiter, start, [])
    if len(tables) > 1 and not _fit(rows)[0]:
        delimiter = _NO_DELIMITER
        rows = _rows(lines, start, delimiter)
    place = 0 if skip_rows is not None else _header(rows)
    header = rows[place]
    values = [cell for cell in header.filled if _VALUE.fullmatch(cell)]
    headless = not all(map(str.isdigit, values)) and 2 * len(values) >= len(header.filled)  # integers may be names
    if skip_rows is None and values and (place or headless):
        raise UserError(
            f"{where}, line {header.last_line}, holds values where the columns' names should be. Add a header with "
            "a name for each column, or give the number of lines above it as `skip_rows` under `source`."
        )
    cells, below = header.cells, rows[place + 1 :]
    width = _width(below) if below else len(cells)
    if not any(cells[width:]) and not any(any(row.cells[len(cells) :]) for row in below):
        cells = [*cells, *[""] * width][:width]  # the header or the rows end with a delimiter
    return Layout(delimiter, header.last_line, cells)


def _rows(lines: list[str], start: int, delimiter: str) -> list[_Row]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows = []
    with suppress(csv.Error):  # the rows above it still show the layout, and the reader proper reports the fault
        for cells in islice(reader, _ROWS):
            rows.append(_Row([cell.strip() for cell in cells], start + reader.line_num))
    return [row for row in rows if row.filled]


def _width(rows: list[_Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _fit(rows: list[_Row]) -> tuple[float, int]:
    """How well a delimiter cuts the lines into a table: the share that are equally wide, then that width."""
    if not rows:
        return 0, 0
    width = _width(rows)
    header = rows[_header(rows)]
    if len(header.cells) == 1 or (len(rows[0].cells) == 1 and all(map(_VALUE.fullmatch, header.filled))):
        return 0, 0  # one column, in which the marks belong to the numbers
    if width == 1 and len(rows) > 2:
        return 0, 0
    return sum(len(row.cells) == width for row in rows) / len(rows), width


def _header(rows: list[_Row]) -> int:
    """The first row that is no title. A title fills few cells, even where a spreadsheet has padded it."""
    width = _width(rows)
    used = len({place for row in rows if len(row.cells) == width for place, cell in enumerate(row.cells) if cell})
    for place, row in enumerate(rows):
        count = len(row.filled)
        if row.cells[0].startswith("# ") and count < used:
            continue
        unnamed_index = not row.cells[0] and len(row.cells) == width and count == used - 1
        if count >= used or unnamed_index or count > max(2, used / 2):
            return place
    return 0
