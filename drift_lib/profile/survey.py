"""A first look at a reference's rows, from which bins are chosen. Surveys of parts add up, in any order."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values
from drift_lib.packing import stored
from drift_lib.parallel import mapped
from drift_lib.profile.bins import most_common
from drift_lib.sources.base import Batch

SEGMENT = "\x00"
MOST_CELLS = 4096
MOST_KNOWN = 50_000  # categories that a reference remembers


@stored
@dataclass(frozen=True, eq=False)
class Tally:
    """Finite numbers in rising groups: each distinct value, or as many leading bits of it as MOST_CELLS allows."""

    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    dropped_bits: int = 0
    infinite: bool = False  # whether there were others

    @staticmethod
    def of(numbers: np.ndarray, counts: np.ndarray | None = None, dropped_bits: int = 0) -> "Tally":
        """`dropped_bits` may be those of other parts that this will join, which saves searching for them."""
        numbers = numbers + 0.0  # a copy, in which -0.0 is 0.0
        if counts is None:
            numbers.sort()
        else:
            order = np.argsort(numbers)
            numbers, counts = numbers[order], counts[order]
        finite = slice(np.searchsorted(numbers, -np.inf, "right"), np.searchsorted(numbers, np.inf))
        infinite = finite.start > 0 or np.inf in numbers[finite.stop : finite.stop + 1]
        numbers, counts = numbers[finite], None if counts is None else counts[finite]
        found = _grouped(numbers, numbers, counts, numbers if counts is None else numbers * counts, dropped_bits)
        return replace(found, infinite=True) if infinite else found

    def __add__(self, other: "Tally") -> "Tally":
        both = [
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in ("low", "high", "counts", "sums")
        ]
        order = np.argsort(both[0], kind="stable")
        low, high, counts, sums = (part.take(order) for part in both)
        found = _grouped(low, high, counts, sums, max(self.dropped_bits, other.dropped_bits))
        return replace(found, infinite=self.infinite or other.infinite)


def _grouped(
    low: np.ndarray, high: np.ndarray, counts: np.ndarray | None, sums: np.ndarray, dropped_bits: int
) -> Tally:
    if not len(low):
        return Tally(low, high, np.zeros(0, np.int64), sums, dropped_bits)
    bits = low.view(np.uint64)
    change = bits[1:] ^ bits[:-1]
    breaks = change >= 1 << dropped_bits
    if np.count_nonzero(breaks) >= MOST_CELLS:
        dropped_bits = int(np.partition(change, -MOST_CELLS)[-MOST_CELLS]).bit_length()
        breaks = change >= 1 << dropped_bits
    starts = np.append(0, np.flatnonzero(breaks) + 1)
    sums = np.add.reduceat(sums, starts)
    if counts is None:
        ends = np.append(starts[1:], len(low))
        return Tally(low[starts], high[ends - 1], ends - starts, sums, dropped_bits)
    return Tally(low[starts], np.maximum.reduceat(high, starts), np.add.reduceat(counts, starts), sums, dropped_bits)


@stored
@dataclass(eq=False)
class Survey:
    """One column. A text's cells go to `cells` if they read as numbers, since it may yet prove to be numeric."""

    types: list[str] = field(default_factory=list)  # as stored, where the format has types and a value was present
    cells: Tally = field(default_factory=lambda: Tally.of(np.zeros(0)))
    words: dict[str, int] = field(default_factory=dict)
    rows: int = 0
    forgotten: int = 0  # rows whose words were too rare to keep
    repeats: bool = False  # whether a number was seen twice within a batch
    fractions: bool = False

    def __iadd__(self, other: "Survey") -> "Survey":
        self.types = sorted({*self.types, *other.types})
        self.cells = self.cells + other.cells if other.cells.low.size or other.cells.infinite else self.cells
        self.rows += other.rows
        self.forgotten += other.forgotten
        self.repeats |= other.repeats
        self.fractions |= other.fractions
        for word, count in other.words.items():
            self.words[word] = self.words.get(word, 0) + count
        if len(self.words) > 4 * MOST_KNOWN:
            kept = most_common(self.words, MOST_KNOWN)
            self.forgotten += sum(self.words.values()) - sum(kept.values())
            self.words = kept
        return self


def survey(
    batches: Iterable[Batch], columns: Sequence[str], categorical: Collection[str], segments: Sequence[str] = ()
) -> dict[str, Survey]:
    """Those of the columns that the rows have. A segment's values come under its name with SEGMENT before it."""

    total: dict[str, Survey] = {}
    blank = Survey()

    def look(batch: Batch) -> dict[str, Survey]:
        data, present = batch.data, set(batch.data.schema.names if batch.data.num_rows else ())
        found = {
            name: _column(data[name], batch.typed, name in categorical, total.get(name, blank).cells.dropped_bits)
            for name in columns
            if name in present
        }
        return found | {SEGMENT + name: _column(data[name], batch.typed, True) for name in segments if name in present}

    return reduce(add_surveys, mapped(look, batches), total)


def add_surveys(total: dict[str, Survey], part: dict[str, Survey]) -> dict[str, Survey]:
    for name, column in part.items():
        total[name] = total[name].__iadd__(column) if name in total else column
    return total


def _column(array: pa.Array, typed: bool, categorical: bool, dropped_bits: int = 0) -> Survey:
    if array.null_count == len(array):
        return Survey(rows=len(array))
    kind = values.column_type(array.type)
    found = Survey([kind] if typed else [], rows=len(array))
    if kind in ("time", "other") and not categorical:
        return found
    if not categorical and kind != "boolean" and (kind == "number" or _all_numbers(array)):
        return _with_numbers(found, Tally.of(values.numbers(array)[0], None, dropped_bits))
    distinct, places = values.categories(array)
    counts = np.bincount(places, minlength=len(distinct) + 1)[:-1]
    wordy = values.to_mask(distinct.is_valid()) & (counts > 0)
    if not categorical and kind == "text" and values.to_mask(pc.match_substring_regex(distinct, r"^[-+.\d]")).any():
        numbers = np.where(_zero_padded(distinct), np.nan, values.numbers(distinct)[0])
        _with_numbers(found, Tally.of(numbers[wordy], counts[wordy]))
        wordy &= ~np.isfinite(numbers)
    for word, count in zip(distinct.filter(values.from_numpy(wordy)).to_pylist(), counts[wordy].tolist(), strict=True):
        found.words[word] = found.words.get(word, 0) + count
    return found


def _with_numbers(found: Survey, cells: Tally) -> Survey:
    found.cells = cells
    found.fractions = bool((cells.low != np.floor(cells.low)).any())
    found.repeats = bool(((cells.low == cells.high) & (cells.counts > 1)).any())
    return found


def _all_numbers(array: pa.Array) -> bool:
    if pa.types.is_dictionary(array.type):
        return False
    try:
        array[:100].cast(pa.float64())  # a cast that fails is slow, so try a few cells first
        array.cast(pa.float64())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return not _zero_padded(array.cast(pa.string())).any()


def _zero_padded(texts: pa.Array) -> np.ndarray:
    """Codes such as 01234, which are no numbers."""
    return values.to_mask(pc.match_substring_regex(texts, r"^0\d"))
