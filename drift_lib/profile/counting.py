"""Counting one batch of rows into a profile for each window that it touches."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.profile.bins import MISSING, MOST_NEW_VALUES, UNSEEN, CategoryBins, Coded, NumberBins, merged
from drift_lib.profile.layout import Layout, segment_name
from drift_lib.profile.profile import ABSENT, Profile
from drift_lib.profile.rows import column, members
from drift_lib.profile.sample import EXACT_IDS, VERSION_BITS, Sample, hash_ids, mix
from drift_lib.sources.base import Batch
from drift_lib.stats.predictions import entropy, predicted_classes

MOST_VERSIONS = 100  # in one window


def profiles_of(layout: Layout, batch: Batch, window: np.ndarray, sample_rows: int) -> Iterator[tuple[int, Profile]]:
    """Count every window of a batch at once: a row's cell is its window times the number of bins, plus its bin."""
    data, rows = batch.data, len(window)
    present = np.flatnonzero(np.bincount(window))
    group = np.searchsorted(present, window) if len(present) > 1 else np.zeros(rows, np.intp)
    types = {name: _types(column(data, name), batch.typed) for name in layout.columns}
    others = sorted(set(batch.names) - set(layout.columns))

    def tally(codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        cells = group * size + codes if len(present) > 1 else codes
        return np.bincount(cells, weights, len(present) * size).reshape(-1, size)

    fine = np.zeros((len(present), len(layout.coarse_of_fine)), np.int64)
    sums = np.zeros(fine.shape)
    odd = np.zeros((2, len(present), len(layout.bins)), np.int64)
    extremes = np.zeros((len(present), 2, 2, len(layout.bins)))
    extremes[:, 0] = -np.inf
    by_row = layout.sampled or layout.segments or layout.version_column
    coarse = np.zeros((len(layout.bins), rows if by_row else 0), np.uint8)
    keys = mix(batch.times.astype(np.uint64)) if layout.sampled else np.zeros(0, np.uint64)
    new: list[dict[str, dict[str, int]]] = [{} for _ in present]
    for place, (name, bins) in enumerate(layout.bins.items()):
        array = column(data, name)
        size = len(bins.coarse)
        coded = Coded(np.full(rows, np.argmax(bins.coarse == MISSING))) if array is None else bins.encode(array)
        fine[:, layout.fine[name]] = counts = tally(coded.codes, size)
        if coded.numbers is not None:
            sums[:, layout.fine[name]][:, :-1] = tally(coded.codes, size, coded.numbers)[:, :-1]
            if layout.sampled and isinstance(bins, NumberBins) and bins.continuous:
                extremes[..., place] = _extremes(coded.numbers, coded.codes < size - 1, group, len(present))
        for line, mask in enumerate((coded.unreadable, coded.infinite)):
            if mask is not None:
                odd[line, :, place] = np.bincount(group[mask], minlength=len(present))
        if by_row:
            coarse[place] = bins.coarse.astype(np.uint8).take(coded.codes)
        if layout.sampled and place < len(layout.features):
            keys *= np.uint64(0x9E3779B97F4A7C15)
            keys += coded.codes.view(np.uint64)
        if isinstance(bins, CategoryBins) and counts[:, UNSEEN].any() and bins.known:
            for index, found in _new_values(array, coded.codes == UNSEEN, group).items():
                new[index][name] = found

    profiles = [
        Profile(int(count), fine[i], sums[i], odd[0, i], odd[1, i], new_values=new[i], types=types, others=others)
        for i, count in enumerate(np.bincount(group))
    ]
    for name, wanted in _segments(layout, data).items():
        _count_segments(layout, profiles, coarse, group, name, wanted, members(column(data, name), wanted, rows))
    if (predicted := _predictions(layout, data)) is not None:
        for i, line in enumerate(np.column_stack([np.bincount(group, weights) for weights in predicted])):
            profiles[i].predictions, profiles[i].bad_thresholds = line[:-1], int(line[-1])
    if layout.sampled:
        for profile, ends in zip(profiles, extremes, strict=True):
            profile.extremes = ends
        _take_samples(layout, profiles, data, group, mix(keys), coarse, sample_rows)
    return zip(present.tolist(), profiles, strict=True)


def _types(array: pa.Array | None, typed: bool) -> list[str]:
    if array is None:
        return [ABSENT]
    return [values.column_type(array.type)] if typed and array.null_count < len(array) else []


def _extremes(numbers: np.ndarray, present: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """A cap or a default value piles rows up at one end, where a continuous column otherwise has a single one."""
    if not present.all():
        numbers, group = numbers[present], group[present]
    found = np.full((groups, 2, 2), -np.inf)
    for side, signed in enumerate((-numbers, numbers)):
        ends = np.full(groups, signed.max(initial=-np.inf) if groups == 1 else -np.inf)
        if groups > 1:
            np.maximum.at(ends, group, signed)
        at_end = signed == (ends[0] if groups == 1 else ends.take(group))
        found[:, 0, side], found[:, 1, side] = ends, np.bincount(group[at_end], minlength=groups)
    return found


def _new_values(array: pa.Array, unseen: np.ndarray, group: np.ndarray) -> dict[int, dict[str, int]]:
    names = values.texts(array.filter(values.from_numpy(unseen))).dictionary_encode()
    size = len(names.dictionary)
    cells, counts = np.unique(group[unseen] * size + values.to_numpy(names.indices, np.int64), return_counts=True)
    if len(cells) > 20 * MOST_NEW_VALUES:  # a flood of distinct values: only those that repeat can matter
        cells, counts = cells[counts > 1], counts[counts > 1]
    found: dict[int, dict[str, int]] = {}
    spelled = names.dictionary.take(values.from_numpy(cells % size)).to_pylist()
    for index, name, count in zip((cells // size).tolist(), spelled, counts.tolist(), strict=True):
        found.setdefault(index, {})[name] = count
    return {index: merged(some, {}, MOST_NEW_VALUES) for index, some in found.items()}


def _segments(layout: Layout, data: pa.RecordBatch) -> dict[str, list[str]]:
    """The reference's segments, and one for each model version in these rows."""
    array = column(data, layout.version_column)
    if array is None or layout.version_column is None:
        return layout.segments
    versions = values.texts(array).drop_null().unique()
    if len(versions) > MOST_VERSIONS:
        raise UserError(f"{layout.version_column!r} has over {MOST_VERSIONS} values. Is it really the model's version?")
    return layout.segments | {layout.version_column: versions.to_pylist()}


def _count_segments(
    layout: Layout,
    profiles: list[Profile],
    coarse: np.ndarray,
    group: np.ndarray,
    name: str,
    wanted: list[str],
    member: np.ndarray,
) -> None:
    pair = group * (len(wanted) + 1) + member + 1
    rows = np.bincount(pair)
    used = np.flatnonzero(rows)
    pair = np.cumsum(rows > 0)[pair] - 1
    counts = np.zeros((len(used), layout.coarse_size), np.int64)
    for codes, where in zip(coarse, layout.coarse.values(), strict=True):
        size = where.stop - where.start
        counts[:, where] = np.bincount(pair * size + codes, minlength=len(used) * size).reshape(-1, size)
    for cell, line in zip(used.tolist(), counts, strict=True):
        index, place = divmod(cell, len(wanted) + 1)
        if place:
            profiles[index].segments[segment_name(name, wanted[place - 1])] = line
            if name == layout.version_column:
                profiles[index].versions[wanted[place - 1]] = int(rows[cell])


def _predictions(layout: Layout, data: pa.RecordBatch) -> list[np.ndarray] | None:
    """Each row's part of `Profile.predictions`, and last of `bad_thresholds`."""
    outputs = layout.outputs
    if not outputs or outputs.task == "regression":
        return None

    def numbers(name: str) -> np.ndarray:
        array = column(data, name)
        return np.full(data.num_rows, np.nan) if array is None else values.numbers(array)[0]

    scores = np.column_stack([numbers(name) for name in outputs.columns])
    scored = np.isfinite(scores).all(1)
    doubt = np.where(scored, entropy(scores), 0)
    threshold = numbers(outputs.threshold) if isinstance(outputs.threshold, str) else outputs.threshold
    bad = scored & (np.isnan(threshold) | ((np.abs(threshold - 0.5) > 0.51) & (np.abs(scores[:, 0] - 0.5) <= 0.5)))
    return [scored, doubt, doubt**2, *(predicted_classes(scores, threshold).T & scored), bad]


def _take_samples(
    layout: Layout,
    profiles: list[Profile],
    data: pa.RecordBatch,
    group: np.ndarray,
    keys: np.ndarray,
    coarse: np.ndarray,
    size: int,
) -> None:
    ids, identified = None, np.ones(len(group), bool)
    if layout.ids and all(column(data, name) is not None for name in layout.ids):
        ids = hash_ids([data[name] for name in layout.ids])
        for name in layout.ids:
            identified &= ~values.to_mask(data[name].is_null(nan_is_null=True))
    if (version := column(data, layout.version_column)) is not None:
        # A challenger scores the same rows as the champion. They are no repeats, and yet stay in one fold.
        names, found = values.categories(version)
        marks = np.append(hash_ids([names]), np.uint64(0))[found] & VERSION_BITS & ~np.uint64(1)
        keys, ids = keys ^ marks, None if ids is None else ids & ~VERSION_BITS | marks
    order = np.argsort(group, kind="stable")
    for profile, rows in zip(profiles, np.split(order, np.cumsum([p.rows for p in profiles])[:-1]), strict=True):
        profile.sample = Sample.of(size, keys[rows], coarse[: len(layout.features)], rows)
        if ids is not None:
            profile.ids = Sample.of(EXACT_IDS, ids[rows[identified[rows]]])
