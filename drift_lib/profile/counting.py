"""Counting one batch of rows into a profile for each window that it touches.

All those windows are counted at once. They are numbered from 0 as groups, and one `bincount` of
`group * bins + bin` gives a column's counts in every group.
"""

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.catalog import TASKS
from drift_lib.errors import UserError
from drift_lib.profile.bins import Bins, Coded, merged
from drift_lib.profile.kinds.rare_values import NOTABLE_SHARE
from drift_lib.profile.layout import Layout, Outputs, Segments
from drift_lib.profile.profile import ABSENT, MOST_NEW_VALUES, Profile
from drift_lib.profile.rows import column, numbers_in, segment_indices
from drift_lib.profile.sample import EXACT_IDS, VERSION_BITS, Sample, hash_ids, mix
from drift_lib.series import ColumnValue
from drift_lib.sources.base import Batch
from drift_lib.stats.predictions import entropy, predicted_classes

MOST_VERSIONS = 100  # in one batch
FLOOD_OF_VALUES = 20 * MOST_NEW_VALUES  # among more new values than this, only those that repeat can matter
THRESHOLD_SLACK = 0.01  # a threshold just outside 0 to 1 is a way to say "never" or "always"
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which spreads small codes well


def profiles_of(layout: Layout, batch: Batch, windows: np.ndarray, sample_rows: int) -> dict[int, Profile]:
    """`windows` has each row's window index, and the result is by that index."""
    present = np.flatnonzero(np.bincount(windows))
    groups = np.searchsorted(present, windows) if len(present) > 1 else np.zeros(len(windows), np.intp)
    counter = _Counter(layout, batch, groups, len(present))
    for index, (name, bins) in enumerate(layout.bins.items()):
        counter.count_column(index, name, bins)

    profiles = counter.profiles()
    for name in layout.unbinned:
        counter.count_nulls(profiles, name)
    for name, segment_values in _segment_values(layout, batch.data).items():
        counter.count_segments(profiles, name, segment_values)
    if layout.outputs and TASKS[layout.outputs.task].classifies:
        _count_predictions(profiles, layout, layout.outputs, batch.data, groups)
    if layout.sampled:
        counter.take_samples(profiles, sample_rows)
    return dict(zip(present.tolist(), profiles, strict=True))


class _Counter:
    """The arrays that a batch is counted into. Those by group have the group on their first axis."""

    def __init__(self, layout: Layout, batch: Batch, groups: np.ndarray, group_count: int) -> None:
        self.layout = layout
        self.batch = batch
        self.groups = groups
        self.group_count = group_count
        columns = len(layout.bins)
        self.fine = np.zeros((group_count, len(layout.coarse_of_fine)), np.int64)
        self.sums = np.zeros(self.fine.shape)
        self.unreadable = np.zeros((group_count, columns), np.int64)
        self.infinite = np.zeros((group_count, columns), np.int64)
        self.extremes = np.zeros((group_count, 2, 2, columns))
        self.extremes[:, 0] = -np.inf
        self.new_values: list[dict[str, dict[str, int]]] = [{} for _ in range(group_count)]
        self.rare_values: list[dict[str, dict[str, int]]] = [{} for _ in range(group_count)]
        self.lumped: dict[str, np.ndarray] = {}
        self.sizes: dict[str, np.ndarray] = {}
        self.padded: dict[str, np.ndarray] = {}
        # Samples and segments need each row's coarse bin in each column.
        self.keeps_rows = bool(layout.sampled or layout.segments or layout.version_column)
        self.row_bins = np.zeros((columns, len(groups) if self.keeps_rows else 0), np.uint8)
        self.row_hashes = mix(batch.times.astype(np.uint64)) if layout.sampled else np.zeros(0, np.uint64)
        self.output_hashes = np.zeros_like(self.row_hashes)

    def count_column(self, index: int, name: str, bins: Bins) -> None:
        layout = self.layout
        array = column(self.batch.data, name)
        coded = Coded(np.full(len(self.groups), bins.missing_code)) if array is None else bins.encode(array)
        size = len(bins.coarse)
        self.fine[:, layout.fine[name]] = self._tally(coded.codes, size)
        if coded.numbers is not None:
            self.sums[:, layout.fine[name]] = self._tally(coded.codes, size, coded.numbers)
            self.sums[:, layout.fine[name].start + bins.missing_code] = 0
            if layout.sampled:
                self.extremes[..., index] = self._extremes(coded.numbers, coded.codes != bins.missing_code)
        if coded.unreadable is not None:
            self.unreadable[:, index] = self._rows_by_group(coded.unreadable)
        if coded.infinite is not None:
            self.infinite[:, index] = self._rows_by_group(coded.infinite)
        if coded.new is not None and coded.new.any():
            for group, new_values in _rows_by_value(array, coded.new, self.groups).items():
                self.new_values[group][name] = new_values
        if layout.sampled and array is not None:
            self._look_inside(name, bins, array, coded)
            self._count_forms(name, bins, array, coded)
        if self.keeps_rows:
            self.row_bins[index] = bins.coarse.astype(np.uint8).take(coded.codes)
        if layout.sampled:
            hashes = self.row_hashes if index < len(layout.features) else self.output_hashes
            hashes *= _HASH_MULTIPLIER
            hashes += coded.codes.astype(np.int64, copy=False).view(np.uint64)

    def profiles(self) -> list[Profile]:
        layout = self.layout
        types = {name: _types(column(self.batch.data, name), self.batch.typed) for name in layout.columns}
        others = sorted(set(self.batch.names) - set(layout.columns))
        return [
            Profile(
                int(rows),
                self.fine[group],
                self.sums[group],
                self.unreadable[group],
                self.infinite[group],
                extremes=self.extremes[group] if layout.sampled else None,
                new_values=self.new_values[group],
                rare_values=self.rare_values[group],
                lumped={name: summaries[group] for name, summaries in self.lumped.items()},
                sizes={name: counts[group] for name, counts in self.sizes.items()},
                padded={name: int(rows[group]) for name, rows in self.padded.items()},
                types=types,
                others=others,
            )
            for group, rows in enumerate(np.bincount(self.groups))
        ]

    def count_nulls(self, profiles: list[Profile], name: str) -> None:
        if (array := column(self.batch.data, name)) is not None:
            for profile, rows in zip(profiles, self._rows_by_group(values.missing(array)).tolist(), strict=True):
                profile.nulls[name] = rows

    def count_segments(self, profiles: list[Profile], name: str, wanted: list[ColumnValue]) -> None:
        """A pair is a group with one of the wanted values, or with none of them. Only pairs with rows are counted."""
        pairs_per_group = len(wanted) + 1
        value_of_row = segment_indices(column(self.batch.data, name), wanted, self.layout.key, len(self.groups))
        pair_of_row = self.groups * pairs_per_group + value_of_row + 1
        rows_by_pair = np.bincount(pair_of_row)
        pairs = np.flatnonzero(rows_by_pair)
        line_of_row = np.cumsum(rows_by_pair > 0)[pair_of_row] - 1

        counts = np.zeros((len(pairs), self.layout.coarse_size), np.int64)
        for codes, where in zip(self.row_bins, self.layout.coarse.values(), strict=True):
            size = where.stop - where.start
            counts[:, where] = np.bincount(line_of_row * size + codes, minlength=len(pairs) * size).reshape(-1, size)
        for pair, line in zip(pairs.tolist(), counts, strict=True):
            group, value_number = divmod(pair, pairs_per_group)
            if value_number:
                segment = wanted[value_number - 1]
                profiles[group].segments[segment] = line
                if name == self.layout.version_column:
                    profiles[group].versions[segment.value] = int(rows_by_pair[pair])

    def take_samples(self, profiles: list[Profile], size: int) -> None:
        data = self.batch.data
        # Rows with the same features share the lowest bit, and so a fold, however they were scored.
        hashes = mix(self.row_hashes) ^ (mix(self.output_hashes) & ~np.uint64(1))
        ids, has_id = _hashed_ids(self.layout.ids, data)
        if (versions := column(data, self.layout.version_column)) is not None:
            # A challenger scores the same rows as the champion. Marks keep the two from counting as repeats, and
            # leave the lowest bit alone, so that both stay in one of the classifier's folds.
            names, version_of_row = values.categories(versions)
            marks = np.append(hash_ids([names]), np.uint64(0))[version_of_row] & VERSION_BITS & ~np.uint64(1)
            hashes ^= marks
            ids = None if ids is None else ids & ~VERSION_BITS | marks

        order = np.argsort(self.groups, kind="stable")
        group_ends = np.cumsum([profile.rows for profile in profiles])
        for profile, rows in zip(profiles, np.split(order, group_ends[:-1]), strict=True):
            profile.sample = Sample.of(size, hashes[rows], self.row_bins, rows)
            if ids is not None:
                profile.ids = Sample.of(EXACT_IDS, ids[rows[has_id[rows]]])

    def _count_forms(self, name: str, bins: Bins, array: pa.Array, coded: Coded) -> None:
        if (sizes := bins.count_sizes(coded, self.groups, self.group_count)) is not None:
            self.sizes[name] = sizes
        # In a delimited file, spaces around a value may be the file's own. The model has not seen those.
        elif self.batch.typed and values.column_type(array.type) == "text":
            self.padded[name] = self._rows_by_group(values.padded(array) & (coded.codes != bins.missing_code))

    def _look_inside(self, name: str, bins: Bins, array: pa.Array, coded: Coded) -> None:
        summaries = bins.look_inside(coded, self.groups, self.group_count)
        if summaries is None:
            return
        self.lumped[name] = summaries
        if coded.buckets is None:
            return
        # A value that holds a share of a window's rows holds that share in some batch, so no other needs a name.
        is_notable = summaries >= NOTABLE_SHARE * np.bincount(self.groups)[:, None]
        if is_notable.any():
            notable_rows = (coded.buckets >= 0) & is_notable[self.groups, coded.buckets]
            for group, rare_values in _rows_by_value(array, notable_rows, self.groups).items():
                self.rare_values[group][name] = rare_values

    def _tally(self, codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        cells = self.groups * size + codes if self.group_count > 1 else codes
        return np.bincount(cells, weights, self.group_count * size).reshape(-1, size)

    def _rows_by_group(self, mask: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups[mask], minlength=self.group_count)

    def _extremes(self, numbers: np.ndarray, has_value: np.ndarray) -> np.ndarray:
        """A cap or a default value piles rows up at one end, where a continuous column otherwise has a single one."""
        groups = self.groups
        if not has_value.all():
            numbers = numbers[has_value]
            groups = groups[has_value]
        extremes = np.full((self.group_count, 2, 2), -np.inf)
        for side, signed in enumerate((-numbers, numbers)):
            ends = extremes[:, 0, side]
            if self.group_count == 1:
                ends[0] = signed.max(initial=-np.inf)
                at_end = signed == ends[0]
            else:
                np.maximum.at(ends, groups, signed)
                at_end = signed == ends.take(groups)
            extremes[:, 1, side] = np.bincount(groups[at_end], minlength=self.group_count)
        return extremes


def _types(array: pa.Array | None, typed: bool) -> list[str]:
    if array is None:
        return [ABSENT]
    return [values.column_type(array.type)] if typed and array.null_count < len(array) else []


def _rows_by_value(array: pa.Array, wanted: np.ndarray, groups: np.ndarray) -> dict[int, dict[str, int]]:
    """By group, how many of the wanted rows have each value."""
    encoded = values.texts(array.filter(values.from_numpy(wanted))).dictionary_encode()
    distinct = len(encoded.dictionary)
    pair_of_row = groups[wanted] * distinct + values.to_numpy(encoded.indices, np.int64)
    pairs, counts = np.unique(pair_of_row, return_counts=True)
    if len(pairs) > FLOOD_OF_VALUES:
        pairs = pairs[counts > 1]
        counts = counts[counts > 1]
    names = encoded.dictionary.take(values.from_numpy(pairs % distinct)).to_pylist()
    by_group: dict[int, dict[str, int]] = {}
    for group, name, count in zip((pairs // distinct).tolist(), names, counts.tolist(), strict=True):
        by_group.setdefault(group, {})[name] = count
    return {group: merged(counted, {}, MOST_NEW_VALUES) for group, counted in by_group.items()}


def _segment_values(layout: Layout, data: pa.RecordBatch) -> Segments:
    """The reference's segments, and one for each model version in these rows."""
    wanted = dict(layout.segments)
    array = column(data, layout.version_column)
    if array is not None and layout.version_column is not None:
        versions = values.texts(array).drop_null().unique()
        if len(versions) > MOST_VERSIONS:
            raise UserError(
                f"{layout.version_column!r} has over {MOST_VERSIONS} values. Is it really the model's version?"
            )
        wanted[layout.version_column] = [ColumnValue(layout.version_column, name) for name in versions.to_pylist()]
    return wanted


def _count_predictions(
    profiles: list[Profile], layout: Layout, outputs: Outputs, data: pa.RecordBatch, groups: np.ndarray
) -> None:
    scores = np.column_stack([numbers_in(data, name) for name in outputs.columns])
    is_scored = np.isfinite(scores).all(1)
    entropies = np.where(is_scored, entropy(scores), 0)
    threshold = numbers_in(data, outputs.threshold) if isinstance(outputs.threshold, str) else outputs.threshold
    by_class = predicted_classes(scores, threshold).T & is_scored
    totals = np.column_stack([np.bincount(groups, part) for part in (is_scored, entropies, entropies**2, *by_class)])

    score_is_chance = np.abs(scores[:, 0] - 0.5) <= 0.5
    threshold_is_no_chance = np.abs(threshold - 0.5) > 0.5 + THRESHOLD_SLACK
    is_bad = is_scored & (np.isnan(threshold) | (score_is_chance & threshold_is_no_chance))
    for profile, predictions, bad in zip(profiles, totals, np.bincount(groups, is_bad), strict=True):
        profile.predictions = predictions
        profile.bad_thresholds = int(bad)

    if layout.groups:
        size = layout.groups.cell_count
        cells = groups * size + layout.groups.cells(data, layout.key)
        counts = [np.bincount(cells, part, len(profiles) * size).reshape(-1, size) for part in (is_scored, by_class[0])]
        for profile, selections in zip(profiles, np.stack(counts, axis=1), strict=True):
            profile.selections = selections


def _hashed_ids(names: list[str], data: pa.RecordBatch) -> tuple[np.ndarray | None, np.ndarray]:
    """A hash of each row's id, if the rows have those columns; and which rows have a value in all of them."""
    has_id = np.ones(data.num_rows, bool)
    if not names or any(column(data, name) is None for name in names):
        return None, has_id
    for name in names:
        has_id &= ~values.to_mask(data[name].is_null(nan_is_null=True))
    return hash_ids([data[name] for name in names]), has_id
