import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

from drift_lib import UserError, compare
from tests.worlds import select


def value(found, metric, subject="x"):
    return select(found.to_frame(), metric=metric, subject=subject).value.item()


def test_shares_of_categories_give_the_worked_example_in_either_unit():
    was, now = (pd.DataFrame({"x": np.repeat(list("abc"), counts)}) for counts in ([600, 300, 100], [200, 500, 300]))
    assert value(compare(was, now), "js_divergence") == pytest.approx(0.131460, abs=1e-6)
    assert value(compare(was, now), "js_distance") == pytest.approx(0.362573, abs=1e-6)
    nats = compare(was, now, unit="nats")
    assert value(nats, "kl_divergence") == pytest.approx(stats.entropy([6, 3, 1], [2, 5, 3]))
    drift = select(nats.to_frame(), metric="js_divergence").iloc[0]
    assert drift.unit == "nats" and sum(each["part"] for each in drift.detail["bins"]) == pytest.approx(drift.value)


def test_unsmoothed_kl_is_infinite_and_still_strict_json():
    was, now = pd.DataFrame({"x": ["a", "b"] * 50}), pd.DataFrame({"x": ["a", "c"] * 50})
    assert np.isfinite(value(compare(was, now), "kl_divergence"))
    found = compare(was, now, smoothing=0)
    assert value(found, "kl_divergence") == np.inf
    json.dumps(found.to_records(), allow_nan=False)


@pytest.mark.parametrize("seed", range(6))
def test_ks_and_wasserstein_are_scipys_within_their_bounds(seed):
    random = np.random.default_rng(seed)
    draw = [random.normal, random.lognormal, lambda mean, _, n: random.poisson(5 + 3 * mean, n)][seed % 3]
    was, now = draw(0, 1, 20_000), draw(0.3 * (seed < 3), 1.3, 10_000)
    found = compare(pd.DataFrame({"x": was}), pd.DataFrame({"x": now}), layers=["univariate"])
    exact = stats.ks_2samp(was, now).statistic
    assert exact - 0.015 <= value(found, "ks") <= exact + 1e-9
    assert value(found, "wasserstein") == pytest.approx(stats.wasserstein_distance(was, now), rel=0.02)


def test_declared_bins_are_those_of_a_histogram():
    random, edges = np.random.default_rng(0), [0, 50, 100, 500]
    was, now = random.integers(0, 501, 3000), random.integers(0, 300, 3000)
    expected = stats.chi2_contingency([np.histogram(side, edges)[0] for side in (was, now)]).statistic
    assert value(
        compare(pd.DataFrame({"x": was}), pd.DataFrame({"x": now}), bins={"x": edges}), "chi_square"
    ) == pytest.approx(expected)


@pytest.mark.parametrize(
    "link",
    [
        lambda a, noise: a + noise,
        lambda a, noise: np.abs(a) + noise,
        lambda a, noise: np.where(a + noise > 0, "p", "q"),
    ],
)
def test_the_classifier_sees_a_broken_relation_that_no_feature_shows(link):
    random = np.random.default_rng(0)

    def table():
        a = random.normal(size=4000)
        return pd.DataFrame({"a": a, "b": link(a, random.normal(0, 0.4, 4000)), "c": random.normal(size=4000)})

    broken = table()
    broken["b"] = random.permutation(broken.b.to_numpy())
    found = compare(table(), broken)
    verdict = select(found.to_frame(), metric="roc_auc").iloc[0]
    assert not found.drifted and verdict.status != "ok" and set(verdict.detail["relied_on"]) == {"a", "b"}
    assert compare(table(), table()).status == "ok"


@pytest.mark.parametrize("rows", [25, 60, 400, 5000])
def test_samples_of_one_distribution_are_hardly_ever_drift(rows):
    random = np.random.default_rng(rows)

    def table(n):
        return pd.DataFrame(
            {"x": random.normal(size=n), "k": random.poisson(2, n), "c": random.zipf(1.6, n).astype(str)}
        )

    assert sum(compare(table(max(rows, 300)), table(rows)).status != "ok" for _ in range(25)) <= 1


def test_frames_of_each_library_and_files_agree(tmp_path):
    random = np.random.default_rng(0)
    was, now = (
        pd.DataFrame({"x": random.normal(shift, 1, 500), "c": random.choice(["a", "b"], 500)}) for shift in (0, 1)
    )
    was.to_csv(tmp_path / "was.csv", index=False)
    now.to_parquet(tmp_path / "now.parquet")
    expected = compare(was, now).table()
    assert compare(pl.from_pandas(was), pa.Table.from_pandas(now)).table() == expected
    assert compare(tmp_path / "was.csv", tmp_path / "now.parquet").table() == expected


def test_values_stay_text_in_a_notebook():
    html = compare(pd.DataFrame({"<i>": ["<script>", "b"] * 50}), pd.DataFrame({"<i>": ["b"] * 100}))._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "<i>" not in html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": ["univariat"]}, "Did you mean 'univariate'"),
        ({"categorical": ["y"]}, "no column 'y'"),
        ({"bins": {"x": [2, 1]}}, "rise"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UserError, match=message):
        compare(pd.DataFrame({"x": [1.0]}), pd.DataFrame({"x": [1.0]}), **options)


def test_a_gate_on_one_layer_fails_for_a_missing_column_or_no_rows_and_edges_need_numbers():
    was = pd.DataFrame({"x": np.arange(100) % 7, "y": ["a", "b"] * 50})
    assert compare(was, was[["y"]], layers="univariate", features="x").status == "critical"
    assert compare(was, was[:0], layers="univariate").status == "critical"
    with pytest.raises(UserError, match="no numbers in 'y'"):
        compare(was, was, bins={"y": [0, 1]})


@pytest.mark.parametrize("seed", range(3))
def test_a_window_without_the_usual_shared_nulls_has_the_same_relations(seed):
    """As when no flight is cancelled: two columns that are null together then have no nulls to correlate."""
    random = np.random.default_rng(seed)
    was, now = (pd.DataFrame(random.normal(size=(rows, 3)), columns=list("xyz")) for rows in (8000, 1000))
    was.loc[random.random(len(was)) < 0.04, ["x", "y"]] = np.nan
    assert value(compare(was, now), "joint_roc_auc", "all") == pytest.approx(0.5, abs=0.06)
