"""Picking the rows of a batch: by window, by a column's value, and by model version."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values
from drift_lib.model import Span
from drift_lib.sources.base import Batch

MICROSECONDS = 1_000_000


def places(windows: list[Span] | None, times: np.ndarray) -> np.ndarray:
    """Each row's place among the windows, or -1."""
    if windows is None:
        return np.zeros(len(times), np.intp)
    starts, ends = np.array(windows, np.int64).T * MICROSECONDS
    if len(times) and (first := np.searchsorted(starts, times.min(), "right") - 1) >= 0 and times.max() < ends[first]:
        return np.full(len(times), first)
    found = np.searchsorted(starts, times, "right") - 1
    return np.where(times < ends[found], found, -1)


def members(array: pa.Array | None, wanted: list[str], rows: int) -> np.ndarray:
    """Each row's place among the wanted values, or -1."""
    if array is None or not wanted:
        return np.full(rows, -1)
    distinct, found = values.categories(array)
    place = values.to_numpy(pc.index_in(distinct, value_set=values.from_texts(wanted)), np.int64, -1)
    return np.append(place, -1)[found]


def column(data: pa.RecordBatch, name: str | None) -> pa.Array | None:
    return data[name] if name is not None and data.schema.get_field_index(name) >= 0 else None


def rows_of(
    batch: Batch, windows: list[Span] | None, name: str | None, staged: list[str], version: str | None
) -> Batch:
    """The rows that lie in the windows and are of one staged model version, or with None, of none of them."""
    stream = members(column(batch.data, name), staged, len(batch.times))
    mine = (stream == (-1 if version is None else staged.index(version))) & (places(windows, batch.times) >= 0)
    if mine.all():
        return batch
    return batch._replace(data=batch.data.filter(values.from_numpy(mine)), times=batch.times[mine])
