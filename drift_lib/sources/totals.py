"""Leaving out the rows of totals at the end of a CSV file or a sheet."""

import re
from collections.abc import Callable, Iterable, Iterator
from math import isclose

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.sources.number_text import looks_like_number, with_decimal_mark
from drift_lib.values import numbers

Blocks = Iterable[pa.RecordBatch]

_LABEL = re.compile(
    r"((grand|sub)[- ]?)?(totals?|sum|average|totale|totaal|(gesamt)?summe|gesamt(ergebnis)?|somme|suma)"
    r"( (general|général|geral))?( \(.*\))? ?:?",
    re.I,
)
_DASHES = ("-", "--", "\u2013", "\u2014")  # written where a column has no total
_CONTEXT_ROWS = 100  # a last block with fewer is joined to the one before, so that there are rows to compare with
_SUM_TOLERANCE = 1e-4  # a total may be rounded, or be the sum of cells from before they were rounded


def without_totals(read: Callable[[], Blocks]) -> Iterator[pa.RecordBatch]:
    """Yield the blocks of a file. `read` is called a second time only if the last row may be a sum."""
    last = None
    for block in read():
        if last is None:
            last = block
        elif block.num_rows < _CONTEXT_ROWS:
            last = pa.concat_batches([last, block])
        else:
            yield last
            last = block
    if last is None:
        return
    rows = last
    while _ends_with_label(rows):
        rows = rows.slice(0, rows.num_rows - 1)
    if rows.num_rows == last.num_rows and _ends_with_sums(rows, read):
        rows = rows.slice(0, rows.num_rows - 1)
    yield rows


def _last_row(block: pa.RecordBatch) -> dict[int, str]:
    """Return the filled cells by their columns' indexes. A row with none above it sums nothing, and gives none."""
    if block.num_rows < 2:
        return {}
    cells = [(column[-1].as_py() or "").strip() for column in block.columns]
    return {index: cell for index, cell in enumerate(cells) if cell and cell not in _DASHES}


def _is_only_in_last_row(column: pa.Array) -> bool:
    return bool(pc.equal(column, column[-1]).true_count == 1)


def _ends_with_label(block: pa.RecordBatch) -> bool:
    """Recognise a word such as "Total" that is no value of its column, followed only by numbers."""
    row = _last_row(block)
    if len(row) < 2:
        return False
    first = min(row)
    label = row.pop(first)
    if not _LABEL.fullmatch(label) or not all(map(looks_like_number, row.values())):
        return False
    return _is_only_in_last_row(block.column(first))


def _ends_with_sums(block: pa.RecordBatch, read: Callable[[], Blocks]) -> bool:
    """Recognise a row whose numbers are all their columns' sums. It may have a label in any language, or none."""
    row = _last_row(block)
    summed = [index for index, cell in row.items() if looks_like_number(cell)]
    labels = row.keys() - summed
    if not summed or len(labels) > 1:
        return False
    # A label with digits is a timestamp or an id, and so belongs to a row of data.
    if any(re.search(r"\d", row[index]) or not _is_only_in_last_row(block.column(index)) for index in labels):
        return False
    unsigned = [index for index in summed if not pc.starts_with(block.column(index), "-").true_count]
    return any(_may_be_sums(block, unsigned, mark) and _are_sums(block, summed, mark, read) for mark in ".,")


def _may_be_sums(block: pa.RecordBatch, columns: list[int], decimal_mark: str) -> bool:
    """Rule out nearly every ordinary row by the last block alone: a sum of positive numbers is no less than a part."""
    has_evidence = False
    for index in columns:
        values = _numbers(block.column(index), decimal_mark)
        above = values[:-1]
        if (above >= 0).all():
            if values[-1] < above.sum() * (1 - _SUM_TOLERANCE):
                return False
            has_evidence |= bool(np.count_nonzero(above) > 2)  # with fewer, a row may equal the sum by chance
    return has_evidence


def _are_sums(last: pa.RecordBatch, summed: list[int], decimal_mark: str, read: Callable[[], Blocks]) -> bool:
    sums = np.zeros(len(summed))
    for block in read():
        sums += [_numbers(block.column(index), decimal_mark).sum() for index in summed]
    totals = [_numbers(last.column(index), decimal_mark)[-1] for index in summed]
    sums_above = sums - totals
    return all(isclose(total, above, rel_tol=_SUM_TOLERANCE) for total, above in zip(totals, sums_above, strict=True))


def _numbers(column: pa.Array, decimal_mark: str) -> np.ndarray:
    """Return a column's numbers, with 0 for any other cell, as a spreadsheet's SUM takes them."""
    values, _ = numbers(with_decimal_mark(column, decimal_mark))
    return np.where(np.isfinite(values), values, 0)
