"""Leaving out the rows of a CSV file or a sheet that are only its layout."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.values import from_numpy, from_texts, to_mask

# People set groups of rows apart with a few empty ones. Many among the data are rows whose values are all missing.
_MOST_SPACER_ROWS = 10
_MOST_SPACER_SHARE = 0.1


def without_filler_rows(block: pa.RecordBatch) -> pa.RecordBatch:
    """Drop a spreadsheet's empty rows, and copies of the header that are left where files were joined."""
    if block.num_columns == 1:
        return block  # with one column, an empty row is a missing value
    names = block.schema.names
    is_filler = _spacers(_true_in_every_column(column.is_null() for column in block.columns))
    if not names[0].isdigit():  # a row of data may well equal names that are numbers
        is_filler = is_filler | _true_in_every_column(
            pc.and_kleene(column.is_valid(), pc.equal(column, name))
            for name, column in zip(from_texts(names), block.columns, strict=True)
        )
    return block.filter(from_numpy(~is_filler)) if is_filler.any() else block


def _spacers(is_empty: np.ndarray) -> np.ndarray:
    """Return a mask of the empty rows that are layout. Those below the last filled row always are."""
    if is_empty.all() or not is_empty.any():
        return is_empty
    last_filled = np.flatnonzero(~is_empty)[-1]
    among_data = np.count_nonzero(is_empty[:last_filled])
    if among_data <= max(_MOST_SPACER_ROWS, _MOST_SPACER_SHARE * last_filled):
        return is_empty
    return np.arange(len(is_empty)) > last_filled


def _true_in_every_column(masks: Iterator[pa.BooleanArray]) -> np.ndarray:
    """Combine masks with "and". Usually no row is left after the first, and the others are never computed."""
    combined = next(masks)
    while combined.true_count and (mask := next(masks, None)) is not None:
        combined = pc.and_(combined, mask)
    return to_mask(combined)
