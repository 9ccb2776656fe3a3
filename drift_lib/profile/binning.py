"""Choosing a column's bins from its survey."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.profile.bins import FIRST_ORDERED, MISSING, UNSEEN, Bins, CategoryBins, NumberBins, most_common
from drift_lib.profile.survey import MOST_KNOWN, Survey, Tally

MOST_NAMED = 50  # categories with a bin of their own
FEW_VALUES = 20  # a numeric column with no more than this has a bin for each
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[/.]\d\d?[/.]\d{4}")
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|index|uuid))$|[a-z]I[dD]$")


class Unsuitable(Exception):
    """A column that drift cannot be measured on. `always` is false if the user may have meant well by naming it."""

    def __init__(self, reason: str, always: bool = False) -> None:
        super().__init__(reason)
        self.always = always


def choose(
    name: str, survey: Survey, categorical: bool, numeric: bool, edges: Sequence[float] | None, sample: float = 1
) -> Bins:
    """`categorical` and `numeric` are what the monitor declares, which wins over what the values suggest."""
    if not categorical and {"time", "other"} & set(survey.types):
        raise Unsuitable("it holds dates, lists or structs", always=True)
    if not categorical and (numeric or edges or _reads_as_numbers(survey)):
        if not survey.cells.counts.size and (survey.words or not edges):
            raise UserError(f"The reference has no numbers in {name!r}. Name another column, or choose other rows.")
        if not numeric and not edges and _is_serial(name, survey, sample):
            raise Unsuitable("it holds unique ids")
        return _number_bins(survey.cells, edges)
    words = Counter(survey.words)
    spelled = values.texts(values.from_numpy(survey.cells.low)).to_pylist()
    for word, count in zip(spelled, survey.cells.counts.tolist(), strict=True):
        words[word] += count
    if not categorical and words and all(_DATE.match(word) for word in most_common(words, 20)):
        raise Unsuitable("it holds dates", always=True)
    return _category_bins(words, survey.forgotten, categorical)


def _reads_as_numbers(survey: Survey) -> bool:
    numbers = int(survey.cells.counts.sum())
    if not numbers or (survey.types == ["text"] and not survey.fractions):  # stored as text on purpose: codes
        return False
    parsed, unreadable = values.numbers(values.from_texts(list(survey.words)))
    if np.isfinite(parsed).any():  # zero-padded codes
        return False
    others = 0 if unreadable is None else int(np.array(list(survey.words.values()))[unreadable].sum())
    return others + survey.forgotten <= numbers / 4


def _is_serial(name: str, survey: Survey, sample: float) -> bool:
    """`sample` is the share of the source's rows that was surveyed."""
    cells, rows = survey.cells, int(survey.cells.counts.sum())
    if survey.fractions or survey.repeats or rows < 50 or cells.high[-1] - cells.low[0] < rows - 1:
        return False
    # Once values share cells, repeats can hide; a serial number still fills its range evenly.
    even = abs(_quantiles(cells.low, cells.counts, [0.5])[0] - (cells.low[0] + cells.high[-1]) / 2) < rows / sample / 20
    return bool(_ID_NAME.search(name)) or bool(even and cells.high[-1] - cells.low[0] < 1.1 * rows / sample)


def _category_bins(words: dict[str, int], forgotten: int, declared: bool) -> CategoryBins:
    rows = sum(words.values()) + forgotten
    once = sum(count == 1 for count in words.values())
    if (once + forgotten) > (0.9 if declared else 0.7) * rows and len(words) >= FEW_VALUES:
        raise Unsuitable("it holds unique ids or free text")
    known = most_common(words, MOST_KNOWN)
    short_list = len(known) <= FEW_VALUES or (len(known) <= MOST_NAMED and once <= 0.02 * rows)
    named = list(known) if short_list else _worth_naming(known)
    # The reference's own rows show the values past MOST_KNOWN as unseen, so only the rest need an estimate.
    novelty = sum(count == 1 for count in known.values()) / max(rows, 1)
    novelty = max(novelty, 0.002) if len(words) > len(known) else novelty
    return CategoryBins(list(dict.fromkeys([*named, *known])), len(named), novelty)


def _worth_naming(known: dict[str, int]) -> list[str]:
    """The commonest values. One that made the list by luck would fall back in every window and look like drift,
    so among those that are about as common as the first to miss it, a hash of the name decides."""
    counts = list(known.values())
    cut = counts[MOST_NAMED] if len(counts) > MOST_NAMED else 1
    clear = [word for word, count in known.items() if count >= max(cut + 3 * cut**0.5, 10)]
    level = [word for word, count in known.items() if count >= cut - 5 * cut**0.5] if cut >= 10 else []
    chosen = set(list(dict.fromkeys([*clear, *sorted(level, key=lambda word: crc32(word.encode()))]))[:MOST_NAMED])
    return [word for word in known if word in chosen]


def _number_bins(cells: Tally, declared: Sequence[float] | None) -> NumberBins:
    if not cells.counts.size:
        cells = Tally.of(np.array(declared, float))
    low, high, counts, rows = cells.low, cells.high, cells.counts, cells.counts.sum()
    few = len(low) <= FEW_VALUES and (counts == 1).sum() <= rows / 20
    spike = few | ((counts >= np.maximum(5, rows * np.where(low == high, 0.01, 0.02))) & (counts > 1))
    heavy = few | (spike & (counts >= max(rows / 10, 10)))

    # A value's edges leave room for rounding, so that it stays in its bin after a trip through float32.
    room = np.diff(np.column_stack([low, high]).ravel(), prepend=-np.inf, append=np.inf)[::2] / 4
    starts = low - np.minimum(np.abs(low) * 2e-7, room[:-1])
    ends = np.nextafter(high + np.minimum(np.abs(high) * 2e-7, room[1:]), np.inf)

    light = np.where(heavy, 0, counts)
    parts = int(np.clip(light.sum() // 20, 2, 10))
    levels = [*np.arange(1, parts) / parts, *([0.02, 0.98] if light.sum() >= max(1000, rows / 2) else [])]
    inner = _quantiles(starts, light, levels) if light.any() else np.zeros(0)
    cuts = np.unique([starts[0], *inner, *starts[heavy], *ends[heavy], ends[-1]])
    if declared:
        cuts = np.array([*declared[:-1], np.nextafter(declared[-1], np.inf)])
    percentiles = _quantiles(starts, np.where(spike, 0, counts), np.arange(1, 100) / 100) if not spike.all() else inner
    edges = np.unique([starts[0], *cuts, *percentiles, *starts[spike], *ends[spike], ends[-1]])

    ranges = np.append(0, np.searchsorted(cuts, edges, "right"))  # of each fine bin; 0 is below
    place = np.searchsorted(edges, low, "right")
    if declared:
        names = [f"< {cuts[0]:.6g}", *(f"{a:.6g} to {b:.6g}" for a, b in pairwise(cuts)), f"> {cuts[-1]:.6g}"]
        return NumberBins(edges, np.append(ranges + FIRST_ORDERED, MISSING), ["(missing)", "(unseen)", *names])
    # Nothing lies between two neighbouring codes such as 1 and 2. All such gaps make one bin.
    used = np.isin(np.arange(len(ranges)), [0, *place, len(edges)])
    kept = np.unique(ranges[used])
    coarse = np.where(np.isin(ranges, kept), np.searchsorted(kept, ranges) + FIRST_ORDERED, UNSEEN)
    members = [np.flatnonzero(ranges[place] == number) for number in kept[1:-1]]
    names = [_range_name(low[inside[0]], high[inside[-1]]) for inside in members]
    labels = ["(missing)", "(unseen)", f"< {low[0]:.6g}", *names, f"> {high[-1]:.6g}"]
    return NumberBins(edges, np.append(coarse, MISSING), labels)


def _range_name(low: float, high: float) -> str:
    for digits in (4, 6, 15):
        first, last = (np.format_float_positional(x, digits, fractional=False, trim="-") for x in (low, high))
        if first != last and abs(float(first) - low) + abs(float(last) - high) < (high - low) / 10:
            return f"{first} to {last}" if len(first + last) < 40 else f"{low:.{digits}g} to {high:.{digits}g}"
    return f"{low:.10g}"


def _quantiles(points: np.ndarray, counts: np.ndarray, levels: Sequence[float] | np.ndarray) -> np.ndarray:
    total = np.cumsum(counts)
    return points[np.searchsorted(total, np.asarray(levels) * total[-1], "right")]
