"""From a reference's rows to its bins and its counts on them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.model import ALL
from drift_lib.profile.binning import Unsuitable, choose
from drift_lib.profile.bins import MISSING, Bins, NumberBins, most_common
from drift_lib.profile.layout import Layout
from drift_lib.profile.profile import ABSENT, Profile
from drift_lib.profile.reference import Column, Reference, fingerprint, stored_type
from drift_lib.profile.sample import Sample
from drift_lib.profile.survey import Survey

MOST_FEATURES = 5000
MOST_SEGMENT_VALUES = 250
REFERENCE_SAMPLE_ROWS = 8000


@dataclass(frozen=True)
class Declared:
    """What the user said of the columns."""

    named: Collection[str] = ()  # features that were asked for by name
    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    edges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    sample: float = 1  # the share of the rows that is read


def check_width(features: Sequence[str]) -> None:
    if len(features) > MOST_FEATURES:
        raise UserError(f"There are {len(features):,} features, and the limit is {MOST_FEATURES:,}. Name fewer.")


def choose_bins(surveys: Mapping[str, Survey], declared: Declared) -> tuple[dict[str, Bins], dict[str, str]]:
    """The bins of each column, and the columns that are left out, with the reason."""
    bins, left_out = {}, {}
    for name, survey in surveys.items():
        try:
            edges = declared.edges.get(name)
            bins[name] = choose(
                name, survey, name in declared.categorical, name in declared.numeric, edges, declared.sample
            )
        except Unsuitable as reason:
            if reason.always and (name in declared.named or name in declared.numeric):
                raise UserError(f"{name!r} cannot be a feature: {reason}. Derive a number or a category.") from None
            left_out[name] = str(reason)
    return bins, left_out


def segment_values(name: str, survey: Survey) -> list[str]:
    """`survey` must have taken the column as categorical."""
    if len(survey.words) > MOST_SEGMENT_VALUES:
        raise UserError(
            f"The segment {name!r} has more than {MOST_SEGMENT_VALUES} values, which is the limit. "
            "Group them in the source, or choose a coarser column."
        )
    return list(most_common(survey.words, MOST_SEGMENT_VALUES))


def empty_total(layout: Layout) -> Profile:
    """To add a reference's profiles to. Its sample is larger than a window's."""
    total = Profile.empty(layout)
    total.sample = Sample.of(REFERENCE_SAMPLE_ROWS, np.zeros(0, np.uint64)) if layout.sampled else None
    return total


def surveyed_total(layout: Layout, surveys: Mapping[str, Survey]) -> Profile | None:
    """The profile of surveyed rows with no second pass, if the survey tells it all.

    Bins that were chosen from a survey never split one of its cells.
    """
    total = Profile.empty(layout)
    total.rows, total.others = max(each.rows for each in surveys.values()), sorted(surveys.keys() - layout.bins.keys())
    for name, bins in layout.bins.items():
        found, fine, size = surveys[name], layout.fine[name], len(bins.coarse)
        numeric = isinstance(bins, NumberBins)
        if (
            found.cells.infinite
            or found.forgotten
            or found.rows < total.rows
            or (found.words if numeric else found.cells.low.size)
        ):
            return None
        distinct = values.from_numpy(found.cells.low) if numeric else values.from_texts(list(found.words))
        codes = bins.encode(distinct).codes
        counts = np.bincount(codes, found.cells.counts if numeric else list(found.words.values()), size)
        counts[np.argmax(bins.coarse == MISSING)] += total.rows - counts.sum()
        total.fine[fine], total.types[name] = counts, found.types
        total.sums[fine] = np.bincount(codes, found.cells.sums, size) if numeric else 0
    return total


def freeze(layout: Layout, total: Profile, history: dict[int, Profile], left_out: dict[str, str]) -> Reference:
    """`history` holds the windows that `total` is the sum of, if its rows have timestamps."""
    counts = np.zeros((len(history), 1 + len(layout.segment_names), layout.coarse_size), np.int32)
    for place, profile in enumerate(history.values()):
        counts[place] = profile.counts(layout, layout.segment_names)
    columns = {name: Column.of(name, layout, total, history, counts) for name in layout.bins}
    types = {name: stored_type(found) for name, found in sorted(total.types.items()) if ABSENT not in found}
    sample = total.sample.for_storage() if total.sample else None
    keys = {name: fingerprint(layout.bins[name], column.fine, column.whole) for name, column in columns.items()}
    keys[ALL] = fingerprint(layout.features, sample)
    clumping = [profile.sample.clumping for profile in history.values() if profile.sample]
    reference = Reference(layout, columns, total.rows, types, total.others, left_out, sample, total.predictions, keys)
    reference.clumping = float(np.median(clumping)) if clumping else 0.0
    reference.model_versions = sorted(total.versions)
    return reference
