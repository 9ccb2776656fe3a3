"""Telling names, units and values apart in the first rows of a CSV file or a sheet."""

import re
from itertools import pairwise, zip_longest

from drift_lib.sources.number_text import looks_like_number

NUMBER_OR_DATE = re.compile(r"[-+]?\d[-\d.,:/ TZe+]*")

_NO_NUMBER = re.compile(r"|-+|\?|#.+|n/?a|nan|null|none|\\n|[-+]?inf(inity)?|unknown|missing|error", re.I)
_ROWS_TO_SHOW_A_TYPE = 3  # with fewer, the odd cell may as well be the usual one


def holds_values(header: list[str], rows: list[list[str]], is_first_row: bool) -> bool:
    """Tell whether what should be the header is a row of data."""
    values = [cell for cell in header if NUMBER_OR_DATE.fullmatch(cell)]
    if not values:
        return _recurs_as_values(header, rows)
    if not is_first_row:
        return True
    are_integers = all(value.isdigit() for value in values)
    if are_integers and _are_a_series(list(map(int, values))):
        return False
    are_few = len(values) < len(list(filter(None, header))) / 2
    if not are_integers and not are_few:
        return True
    above_numbers = [cell for cell, column in _with_columns(header, rows) if cell and _is_numbers(column)]
    return bool(above_numbers) and all(map(_is_number_or_date, above_numbers))


def holds_units(row: list[str], rows: list[list[str]]) -> bool:
    """Tell whether the row below the header has units, such as "EUR" and "kg", above the columns of numbers."""
    if any(map(_is_number_or_date, row)):
        return False
    units = 0
    other_words = 0
    for cell, column in _with_columns(row, rows):
        if _NO_NUMBER.fullmatch(cell):
            continue
        if cell in column:
            return False
        if _is_numbers(column):
            units += 1
        else:
            other_words += 1
    # One word among numbers, beside a name, is more likely a row of data with a bad cell.
    return units > 1 or (units == 1 and not other_words and len(row) > 1)


def _recurs_as_values(header: list[str], rows: list[list[str]]) -> bool:
    """Tell whether most of its words come again in their own columns, other than in a copy of the header."""
    others = [row for row in rows if row != header]
    recurring = sum(cell in column for cell, column in _with_columns(header, others) if cell)
    return len(header) > 1 and recurring > len(header) / 2


def _with_columns(row: list[str], rows: list[list[str]]) -> list[tuple[str, tuple[str, ...]]]:
    """Pair each cell of a row with the cells below it."""
    return list(zip(row, zip_longest(*rows, fillvalue=""), strict=False))


def _is_number_or_date(cell: str) -> bool:
    return bool(NUMBER_OR_DATE.fullmatch(cell)) or looks_like_number(cell)


def _is_numbers(column: tuple[str, ...]) -> bool:
    """Tell whether a column holds only numbers or dates, apart from its missing values."""
    numbers = 0
    for cell in column:
        if _is_number_or_date(cell):
            numbers += 1
        elif not _NO_NUMBER.fullmatch(cell):
            return False
    return numbers >= _ROWS_TO_SHOW_A_TYPE


def _are_a_series(integers: list[int]) -> bool:
    """Recognise the names that pandas gives to an array's columns, which count from 0, and those such as years."""
    steps = {later - earlier for earlier, later in pairwise(integers)}
    if len(integers) > 2:
        return len(steps) == 1 and min(steps) > 0
    return integers == [0] or steps == {1}
