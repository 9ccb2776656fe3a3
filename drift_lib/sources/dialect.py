"""Finding a CSV file's delimiter and its header.

The libraries' sniffers are not used, because they lose rows or refuse common exports. DuckDB's takes a last row with
one cell too many for the header, and skips every row above it. It also drops a ragged row that begins with "#", and
cuts `1,5;2,5` at the commas. `csv.Sniffer` gives up on a file that has a title above its header.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from io import StringIO
from itertools import islice
from typing import NamedTuple

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources.header_rows import NUMBER_OR_DATE, holds_units, holds_values

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # for a file of one column: Arrow needs a delimiter, and this one does not occur in text
_ROWS_EXAMINED = 200  # enough for the data to outnumber any titles
_TITLE_CELLS = 2  # a title may be a caption and a value, such as "Made on, Monday"
_EXCEL_SEP_LINE = re.compile(r'"?sep=(?P<delimiter>.)"?\r?\n')


class CsvDialect(NamedTuple):
    delimiter: str
    lines_before_data: int  # the titles, the header and any row of units
    header: list[str]  # as many cells as the rows have; a column without a name has ""


class _CsvRow(NamedTuple):
    cells: list[str]
    last_line: int  # counted from 1; a row with a line break in a quoted cell has several lines

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class _DelimiterScore(NamedTuple):
    """How well a delimiter cuts lines into a table. The greater score wins, field by field."""

    share_of_usual_width: float
    usual_width: int


_NO_TABLE = _DelimiterScore(0, 0)


def detect_dialect(head: str, path: str, config: SourceConfig) -> CsvDialect:
    """Detect what `config` leaves open from `head`, the first lines of a file."""
    lines = list(StringIO(head, newline=""))
    start = config.skip_rows or 0
    delimiter = config.delimiter
    sep_line = _EXCEL_SEP_LINE.match(head)
    if sep_line and config.skip_rows is None:
        start = 1
        delimiter = delimiter or sep_line["delimiter"]
    is_one_column = config.column_names is not None and len(config.column_names) == 1
    delimiter = delimiter or (_NO_DELIMITER if is_one_column else _best_delimiter(lines, start))

    rows = _split(lines, start, delimiter)
    if not rows:
        return CsvDialect(delimiter, start, [])
    if config.column_names:
        return CsvDialect(delimiter, start, _fit_header(config.column_names, rows))
    header_index = _header_index(rows) if config.skip_rows is None else 0
    header, *below = rows[header_index:]
    cells_below = [row.cells for row in below]
    if config.skip_rows is None and holds_values(header.cells, cells_below, is_first_row=header_index == 0):
        raise UserError(
            f"{path}, line {header.last_line}, holds values where the columns' names should be. Under `source`, "
            "give `column_names` if the file has no header. If it has one, give the number of lines above it as "
            "`skip_rows`, even if that is 0."
        )
    if below and holds_units(cells_below[0], cells_below[1:]):
        return CsvDialect(delimiter, below[0].last_line, _fit_header(header.cells, below[1:]))
    return CsvDialect(delimiter, header.last_line, _fit_header(header.cells, below))


def _best_delimiter(lines: list[str], start: int) -> str:
    # Splitting is most of the cost of opening a small file, so it is spared for delimiters that do not occur.
    text = "".join(lines)
    scores = {each: _score(_split(lines, start, each)) if each in text else _NO_TABLE for each in _DELIMITERS}
    best = max(scores, key=lambda delimiter: scores[delimiter])
    is_one_column = scores[best] == _NO_TABLE and bool(_split(lines, start, best))
    return _NO_DELIMITER if is_one_column else best


def _split(lines: list[str], start: int, delimiter: str) -> list[_CsvRow]:
    """Split the lines from `start` on into cells, leaving out rows that hold nothing."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows = []
    # The rows above a broken one still show the dialect. The fault is reported when the file is read in full.
    with suppress(csv.Error):
        for cells in islice(reader, _ROWS_EXAMINED):
            rows.append(_CsvRow([cell.strip() for cell in cells], start + reader.line_num))
    return [row for row in rows if row.filled]


def _score(rows: list[_CsvRow]) -> _DelimiterScore:
    if not rows:
        return _NO_TABLE
    width = _usual_width(rows)
    header = rows[_header_index(rows)]
    if len(header.cells) == 1 or (width == 1 and len(rows) > 2):
        return _NO_TABLE
    # One column of decimal commas, cut at the commas, looks like a title above a header of numbers.
    if len(rows[0].cells) == 1 and all(map(NUMBER_OR_DATE.fullmatch, header.filled)):
        return _NO_TABLE
    usual_rows = [row for row in rows if len(row.cells) == width]
    return _DelimiterScore(len(usual_rows) / len(rows), width)


def _usual_width(rows: list[_CsvRow]) -> int:
    """Return the most common number of cells in a row, or the greatest of those that tie."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _header_index(rows: list[_CsvRow]) -> int:
    """Return the index of the first row that is not a title."""
    width = _usual_width(rows)
    usual_rows = [row for row in rows if len(row.cells) == width]
    columns_in_use = {column for row in usual_rows for column, cell in enumerate(row.cells) if cell}
    for index, row in enumerate(rows):
        if not _is_title(row, width, len(columns_in_use)):
            return index
    return 0


def _is_title(row: _CsvRow, width: int, columns_in_use: int) -> bool:
    """A title is a comment, or fills few cells. Empty cells do not count, since spreadsheets pad titles with them."""
    filled = len(row.filled)
    if filled >= columns_in_use:
        return False
    if row.cells[0].startswith("# "):
        return True
    is_header_with_unnamed_index = not row.cells[0] and len(row.cells) == width and filled == columns_in_use - 1
    if is_header_with_unnamed_index:
        return False
    return filled <= max(_TITLE_CELLS, columns_in_use / 2)


def _fit_header(names: list[str], data_rows: list[_CsvRow]) -> list[str]:
    """Make the header as wide as the rows, if they differ only because one of them ends with a delimiter."""
    if not data_rows:
        return names
    width = _usual_width(data_rows)
    has_names_without_cells = any(names[width:])
    has_cells_without_names = any(any(row.cells[len(names) :]) for row in data_rows)
    if has_names_without_cells or has_cells_without_names:
        return names
    padding = [""] * (width - len(names))
    return names[:width] + padding
