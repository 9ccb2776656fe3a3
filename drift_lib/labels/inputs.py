"""The columns whose bins come along with each row in the join, for the estimate and for the slices that lost most."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from drift_lib.profile.bins import MISSING, Bins
from drift_lib.profile.rows import column


@dataclass(frozen=True)
class Inputs:
    bins: dict[str, Bins] = field(default_factory=dict)
    first: int = 0  # their place among the codes of a join, which may have those of several references

    @property
    def place(self) -> slice:
        return slice(self.first, self.first + len(self.bins))

    def codes(self, data: pa.RecordBatch) -> np.ndarray:
        """Return a line for each row, with its coarse bin in each column."""
        codes = np.full((data.num_rows, len(self.bins)), MISSING, np.uint8)
        for index, (name, bins) in enumerate(self.bins.items()):
            if (array := column(data, name)) is not None:
                codes[:, index] = bins.coarse.take(bins.encode(array).codes)
        return codes


def as_bytes(codes: np.ndarray) -> pa.Array:
    """Each row's codes as one value, so that the join does not grow wide."""
    rows, width = codes.shape
    offsets = np.arange(rows + 1, dtype=np.int32) * width
    return pa.Array.from_buffers(pa.binary(), rows, [None, pa.py_buffer(offsets), pa.py_buffer(codes.tobytes())])


def from_bytes(array: pa.Array, width: int) -> np.ndarray:
    if not width or not len(array):
        return np.zeros((len(array), width), np.uint8)
    fixed = array.cast(pa.binary(width))
    return np.frombuffer(fixed.buffers()[1], np.uint8, len(fixed) * width, fixed.offset * width).reshape(-1, width)
