"""Frozen bins, and the coding of a column's values into them.

Values are coded into fine bins. `coarse` adds those up into the bins that JSD and the judge use, which begin
with MISSING and UNSEEN. Numbers go on with below, their ranges and above; categories with RARE and their names.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values
from drift_lib.packing import stored

MISSING, UNSEEN, RARE = 0, 1, 2
FIRST_ORDERED = 2
MOST_NEW_VALUES = 1000  # that a profile tracks by name while it is being folded
_CELLS = 8192
_TRUTHS = {"true": ["1", "t", "yes"], "false": ["0", "f", "no"]}


class Coded(NamedTuple):
    codes: np.ndarray  # the fine bin of each row
    numbers: np.ndarray | None = None  # finite in every row
    unreadable: np.ndarray | None = None  # rows that should have held a number, which count as missing
    infinite: np.ndarray | None = None


@stored
@dataclass(frozen=True, eq=False)
class NumberBins:
    """Fine bin i lies below edges[i]; then come the one above the last edge, and the one for missing values."""

    edges: np.ndarray
    coarse: np.ndarray
    labels: list[str]

    @property
    def continuous(self) -> bool:
        """Whether the reference had values enough for most of its percentiles to differ."""
        return len(self.edges) > 70

    def encode(self, array: pa.Array) -> Coded:
        numbers, unreadable = values.numbers(array)
        finite = np.isfinite(numbers)
        if finite.all():
            return Coded(self.search(numbers), numbers, unreadable)
        odd = np.flatnonzero(~finite)
        numbers, found = numbers.copy(), numbers[odd]
        numbers[odd] = np.where(found > 0, self.edges[-1], self.edges[0])
        codes = self.search(numbers)
        codes[odd] = np.select([found < 0, found > 0], [0, len(self.edges)], len(self.edges) + 1)
        infinite = np.zeros(len(codes), bool)
        infinite[odd] = ~np.isnan(found)
        return Coded(codes, numbers, unreadable, infinite)

    def search(self, numbers: np.ndarray) -> np.ndarray:
        """`searchsorted`, several times as fast: an even grid gives the edges that lie below a value's cell."""
        before, depth, crowded, edges = self._grid
        cells = self._cells(numbers)
        codes = before.take(cells, mode="wrap")
        for _ in range(depth):
            codes += numbers >= edges.take(codes, mode="wrap")
        if crowded is not None:
            hard = np.flatnonzero(crowded.take(cells, mode="wrap"))
            codes[hard] = np.searchsorted(self.edges, numbers[hard], "right")
        return codes

    def _cells(self, numbers: np.ndarray) -> np.ndarray:
        low, high = self.edges[[1, -2] if len(self.edges) > 4 else [0, -1]]  # a wild value must not stretch the grid
        with np.errstate(over="ignore"):
            cells = numbers - (low - (high - low) / _CELLS * 4 if high > low else low)
            cells *= min((_CELLS - 8) / max(high - low, 1e-300), 1e300)
        return np.clip(cells, 0, _CELLS, out=cells).astype(np.intp)

    @cached_property
    def _grid(self) -> tuple[np.ndarray, int, np.ndarray | None, np.ndarray]:
        inside = np.bincount(self._cells(self.edges), minlength=_CELLS + 1)
        depth = 2 if (inside == 2).sum() > 2 else 1
        crowded = inside > depth
        return np.cumsum(inside) - inside, depth, crowded if crowded.any() else None, np.append(self.edges, np.inf)


@stored
@dataclass(frozen=True, eq=False)
class CategoryBins:
    """The first `named` of the known values have a bin each, and the rest are RARE."""

    known: list[str]
    named: int
    novelty: float  # the share of rows that should bring a value never seen before: the Good-Turing estimate

    @cached_property
    def coarse(self) -> np.ndarray:
        """A long tail always brings unseen values, which the reference's own rows cannot show. They count as rare."""
        coarse = np.arange(self.named + 3)
        coarse[UNSEEN] = RARE if self.novelty > 0.001 and len(self.known) > self.named else UNSEEN
        return coarse

    @property
    def labels(self) -> list[str]:
        return ["(missing)", "(unseen)", "(rare)", *self.known[: self.named]]

    def encode(self, array: pa.Array) -> Coded:
        distinct, places = values.categories(array)
        return Coded(np.append(self.lookup(distinct), MISSING).take(places, mode="wrap"))

    def lookup(self, texts: pa.Array) -> np.ndarray:
        spellings, codes = self._vocabulary
        found = codes[values.to_numpy(pc.index_in(texts, value_set=spellings), np.int32, -1)]
        return np.where(values.to_mask(texts.is_null()), MISSING, found)

    @cached_property
    def _vocabulary(self) -> tuple[pa.Array, np.ndarray]:
        codes = {value: place + 3 if place < self.named else RARE for place, value in enumerate(self.known)}
        if codes.keys() <= _TRUTHS.keys():  # databases with no booleans spell them otherwise
            codes |= {other: code for value, code in codes.items() for other in _TRUTHS[value]}
        return values.from_texts(list(codes)), np.array([*codes.values(), UNSEEN], np.intp)


Bins = NumberBins | CategoryBins


def most_common(counts: dict[str, int], size: int) -> dict[str, int]:
    """Ties go by name, so that the order of rows does not matter."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:size])


def merged(first: dict[str, int], second: dict[str, int], size: int) -> dict[str, int]:
    both = Counter(first)
    both.update(second)
    return both if len(both) <= 2 * size else most_common(both, size)
