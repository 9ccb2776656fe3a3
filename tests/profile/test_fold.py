from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_lib.packing import pack, unpack
from drift_lib.profile import fitting
from drift_lib.profile.fold import Fold, fold
from drift_lib.profile.kinds.numbers import NumberBins
from drift_lib.profile.layout import Layout
from drift_lib.profile.sample import hash_ids
from drift_lib.profile.survey import Tally, survey
from drift_lib.series import ColumnValue
from drift_lib.sources import Batch
from tests.worlds import payments

ROWS = payments(0, rows=150)
ROWS.loc[::17, "amount"] = np.nan
ROWS.loc[::50, "id"] = 3
FEATURES = ["amount", "age", "merchant"]
USA = ColumnValue("country", "US")
NAMIBIA = ColumnValue("country", "NA")
quick = settings(max_examples=25, derandomize=True, deadline=None)


def batches(frame, cuts=()):
    data = pa.RecordBatch.from_pandas(frame, preserve_index=False)
    times = frame.ts.to_numpy("datetime64[us]").astype(np.int64)
    edges = [0, *sorted(cuts), len(frame)]
    return [Batch(data[a:b], times[a:b], tuple(frame), True) for a, b in pairwise(edges)]


def layout_of(parts):
    bins, _ = fitting.choose_bins(survey(parts, FEATURES, ()), fitting.Declared())
    return Layout(bins, {"country": [USA, NAMIBIA]}, ["id"])


@quick
@given(st.integers(0, 1000), st.lists(st.integers(0, len(ROWS)), max_size=6))
def test_parts_in_any_order_add_up_to_the_whole(seed, cuts):
    shuffled = batches(ROWS.sample(frac=1, random_state=seed), cuts)
    layout = layout_of(batches(ROWS))
    assert pack(layout_of(shuffled)) == pack(layout)
    whole, merged = (
        fold(Fold({None: layout}, None, 300), parts).profiles[0, None].for_storage()
        for parts in (batches(ROWS), shuffled)
    )
    assert np.allclose(merged.sums, whole.sums)
    assert all(np.allclose(merged.lumped[name], sums) for name, sums in whole.lumped.items())
    merged.lumped = whole.lumped
    merged.sums, merged.segments = whole.sums, dict(sorted(merged.segments.items()))
    whole.segments = dict(sorted(whole.segments.items()))
    assert pack(merged) == pack(whole)
    assert whole.repeated_ids == pytest.approx(ROWS.id.duplicated().mean())


def test_counts_are_those_of_a_histogram_whole_and_by_segment():
    layout = layout_of(batches(ROWS))
    profile = fold(Fold({None: layout}, None), batches(ROWS)).profiles[0, None]
    expected = np.histogram(ROWS.amount.dropna(), [-np.inf, *layout.bins["amount"].edges, np.inf])[0]
    assert profile.fine[layout.fine["amount"]].tolist() == [*expected, ROWS.amount.isna().sum()]
    namibia = dict(
        zip(layout.bins["merchant"].labels, profile.segments[NAMIBIA][layout.coarse["merchant"]], strict=True)
    )
    assert {k: v for k, v in namibia.items() if v} == ROWS[ROWS.country == "NA"].merchant.value_counts().to_dict()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=40, unique=True),
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=40),
)
def test_the_grid_search_is_searchsorted(edges, numbers):
    edges = np.unique(edges)
    numbers = np.array([*numbers, *edges, *np.nextafter(edges, 0)])
    assert (
        NumberBins(edges, np.zeros(0), []).search(numbers).tolist() == np.searchsorted(edges, numbers, "right").tolist()
    )


def test_a_survey_of_many_values_is_bounded_and_the_same_in_parts():
    numbers = np.random.default_rng(0).lognormal(0, 3, 60_000)
    whole, parts = (
        Tally.of(numbers),
        Tally.of(numbers[:100]) + Tally.of(numbers[100:25_000]) + Tally.of(numbers[25_000:]),
    )
    assert pack(replace(parts, sums=whole.sums)) == pack(whole) and np.allclose(parts.sums, whole.sums)
    assert len(whole.low) <= 4096 and whole.counts.sum() == len(numbers)


def test_a_stored_profile_comes_back_whole_and_holds_no_id():
    layout = layout_of(batches(ROWS))
    profile = fold(Fold({None: layout}, None), batches(ROWS)).profiles[0, None].for_storage()
    assert pack(unpack(pack(profile))) == pack(profile)
    assert profile.ids is None and set(profile.sample.keys) == {0, 1}


def test_a_survey_tells_the_profile_that_a_second_pass_would():
    rows = payments(0, rows=600).assign(amount=lambda r: r.amount.mask(r.id % 9 == 0))
    surveys = survey(batches(rows, [5000]), FEATURES, ())
    layout = Layout(fitting.choose_bins(surveys, fitting.Declared())[0], sampled=False)
    told, folded = (
        fitting.surveyed_total(layout, surveys),
        fold(Fold({None: layout}, None), batches(rows)).profiles[0, None],
    )
    assert told.fine.tolist() == folded.fine.tolist() and told.types == folded.types
    assert np.allclose(told.sums, folded.sums)


@quick
@given(st.lists(st.text("ab\u00e9", max_size=20), min_size=2, max_size=60))
def test_text_ids_hash_alike_exactly_when_they_are_alike(texts):
    keys = hash_ids([pa.array(texts)]).tolist()
    assert len(set(keys)) == len(set(texts)) == len(set(zip(keys, texts, strict=True)))
    assert hash_ids([pa.array(texts)[1:]]).tolist() == keys[1:]
