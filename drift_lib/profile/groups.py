"""The groups of people whose treatment is compared: each value of a column, and the intersections of those."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_lib.profile.rows import column, segment_indices
from drift_lib.records import stored
from drift_lib.series import ColumnValue, Group

MOST_CELLS = 2000


class Division(NamedTuple):
    """One way to divide the rows: by one column, or by several at once."""

    groups: list[Group]
    group_of_cell: np.ndarray  # an index into `groups`, or -1

    def totals(self, by_cell: np.ndarray) -> np.ndarray:
        """Add up an array with an entry for each cell into one with an entry for each group."""
        return np.bincount(self.group_of_cell + 1, by_cell, len(self.groups) + 1)[1:]


@stored
@dataclass(frozen=True)
class Groups:
    """A row lies in one cell of the table of all the columns. Each column has a last place for any other value."""

    values: dict[str, list[ColumnValue]] = field(default_factory=dict)  # that the reference had

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def cell_count(self) -> int:
        return prod(self._shape)

    def cells(self, data: pa.RecordBatch, key: str) -> np.ndarray:
        """Each row's cell. `key` gives the pseudonyms of hidden values."""
        cells = np.zeros(data.num_rows, np.int64)
        for (name, values), size in zip(self.values.items(), self._shape, strict=True):
            cells = cells * size + segment_indices(column(data, name), values, key, data.num_rows) % size
        return cells

    def divisions(self) -> Iterator[Division]:
        """By each column, then by each pair of them, and so on."""
        by_column = list(self.values.values())
        places = np.indices(self._shape).reshape(len(by_column), self.cell_count)
        for count in range(1, len(by_column) + 1):
            for chosen in map(list, combinations(range(len(by_column)), count)):
                sizes = [len(by_column[index]) for index in chosen]
                if all(sizes):
                    is_known = (sizes > places[chosen].T).all(1)
                    group_of_cell = np.ravel_multi_index(tuple(places[chosen]), sizes, mode="clip")
                    groups = list(product(*(by_column[index] for index in chosen)))
                    yield Division(groups, np.where(is_known, group_of_cell, -1))

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(len(values) + 1 for values in self.values.values())
