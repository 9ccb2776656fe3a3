"""Decisions and errors by group, with Fairlearn as the oracle."""

import os

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as oracle

from drift_lib import UserError
from drift_lib.dashboard.report import write
from drift_lib.render.wording import amount
from drift_lib.stats import metrics
from drift_lib.warehouse import Warehouse
from tests.labels.test_health import REGRESSION, watch
from tests.worlds import LABELS, MODEL, day, during, logistic, payments, select

GROUPS = {"groups": ["sex", "band"]}


def people(days, rows=3000, seed=0):
    """Women get somewhat lower scores, which are right for everybody."""
    frame, random = payments(days, rows, seed, scored=True), np.random.default_rng(seed)
    frame["sex"] = random.choice(["F", "M"], len(frame))
    frame["band"] = random.choice(["young", "old"], len(frame))
    frame["score"] = logistic(np.log(frame.score / (1 - frame.score)) + 1.5 - 0.3 * (frame.sex == "F"))
    return frame.assign(fraud=(random.random(len(frame)) < frame.score).astype(int))


def with_lower_scores(rows, wanted):
    return rows.assign(score=np.where(wanted, rows.score * 0.5, rows.score))


def by_group(watching, metric, columns):
    found = select(watching.view(), metric=metric, window_start=pd.Timestamp(day(0), tz="UTC")).dropna(subset="segment")
    names = found.segment.map(lambda name: [part.partition("=")[0] for part in name.split(", ")])
    return found[names.map(columns.__eq__)].set_index("segment")


@pytest.mark.parametrize("columns", [["sex"], ["band"], ["sex", "band"]])
def test_the_figures_are_fairlearns(columns):
    rows = people(1)
    watching = watch(rows, fairness=GROUPS)
    watching.run(day(0))
    today = rows[during(rows, 0)]
    names = today[columns].apply(lambda row: ", ".join(f"{name}={row[name]}" for name in columns), axis=1)
    given = {"y_true": today.fraud, "y_pred": (today.score >= 0.3).astype(int), "sensitive_features": names}
    rates = ("selection_rate", "true_positive_rate", "false_positive_rate")
    frame = oracle.MetricFrame(metrics={name: getattr(oracle, name) for name in rates}, **given)
    for metric in rates:
        found = by_group(watching, metric, columns)
        assert found.value.to_dict() == pytest.approx(frame.by_group[metric].to_dict())
        assert (found.low < found.value).all() and (found.value < found.high).all()
    ratios = by_group(watching, "selection_ratio", columns).value
    assert (ratios.min(), ratios.max()) == pytest.approx((oracle.demographic_parity_ratio(**given), 1))
    for kind in ("true", "false"):
        gaps = by_group(watching, f"{kind}_positive_gap", columns).value
        assert gaps.max() == pytest.approx(frame.difference()[f"{kind}_positive_rate"])
    assert set(by_group(watching, "calibration_error", columns).index) == set(names)


def test_the_review_has_the_figures_of_the_whole_period(tmp_path):
    rows = people(5, rows=300)
    watching = watch(rows, fairness=GROUPS)
    watching.backfill()
    page = write(Warehouse(os.environ["DRIFT_WAREHOUSE_URL"]), "shop", tmp_path / "review.html").read_text()
    live = rows[during(rows, 0, 4)]
    given = {"y_true": live.fraud, "y_pred": (live.score >= 0.3).astype(int), "sensitive_features": live.sex}
    women = page.partition("<h2>Fairness</h2>")[2].partition(">sex=F<")[2].partition("</tr>")[0]
    assert f">{amount(oracle.demographic_parity_ratio(**given), 'ratio')} <small>±" in women
    assert f">{amount(oracle.true_positive_rate_difference(**given), 'share')} <small>±" in women
    overall = page.partition("<h2>Discrimination and stability</h2>")[2].partition("</section>")[0]
    assert all(f">{metric} <small>" in overall for metric in ("gini", "ks", "psi"))


def test_selection_counts_the_rows_that_get_no_label_and_needs_no_labels():
    rows = people(1).assign(approved=lambda rows: rows.score < 0.3)
    women = rows[during(rows, 0) & (rows.sex == "F")]
    for name, labels in (("some", LABELS | {"observed_when": "approved"}), ("none", None)):
        watching = watch(rows, name=name, fairness=GROUPS, labels=labels)
        watching.run(day(0))
        assert by_group(watching, "selection_rate", ["sex"]).value["sex=F"] == pytest.approx(
            (women.score >= 0.3).mean()
        )


def test_a_small_group_is_insufficient_and_is_not_what_others_are_compared_with():
    rows = people(1)
    rows.loc[rows.id % 500 == 0, ["sex", "score"]] = "X", 0.9
    watching = watch(rows, fairness=GROUPS)
    watching.run(day(0))
    found = by_group(watching, "selection_ratio", ["sex"])
    assert found.status.to_dict() == {"sex=F": "ok", "sex=M": "ok", "sex=X": "insufficient"}
    assert found.value["sex=M"] == 1


def test_a_group_that_falls_behind_pages_once_and_is_named():
    rows = people(12)
    rows = with_lower_scores(rows, during(rows, 3, 11) & (rows.sex == "F") & (rows.band == "old"))
    sent = watch(
        rows, fairness=GROUPS, labels=None, layers=["prediction"], alerts={"features": {"score": {"page": False}}}
    )
    (page,) = sent.replay().pages
    assert "fairness in " in page.title and "selection_ratio" in page.text and "review the model" in page.text


def test_a_gap_in_the_errors_pages_when_the_labels_show_it():
    rows = people(14)
    missed = during(rows, 2, 13) & (rows.sex == "F") & (rows.score < 0.3) & (rows.id % 3 == 0)
    rows.loc[missed, "fraud"] = 1
    watching = watch(rows, fairness={"groups": ["sex"]})
    assert "sex=F" in {page.segment for page in watching.backfill().pages}
    assert "critical" in set(select(watching.view(), metric="true_positive_gap", segment="sex=F").status)


def test_many_groups_that_are_treated_alike_trip_no_floor_and_a_real_gap_does():
    rows = people(90, rows=1500)
    rows["region"] = rows.id % 12
    rows["score"] = np.random.default_rng(1).random(len(rows)) * 0.4
    keys = {"labels": None, "layers": ["prediction"], "fairness": {"groups": ["sex", "region"]}}
    keys["alerts"] = {"metrics": {"selection_ratio": {"min": 0.8}}}
    assert not watch(rows, name="alike", **keys).backfill().pages
    unfair = rows.assign(score=rows.score * np.where(rows.sex == "F", 0.88, 1))
    assert "sex=F" in {page.segment for page in watch(unfair, name="unfair", **keys).backfill(day(0), day(9)).pages}


def test_groups_can_be_added_to_a_running_monitor_and_an_accept_of_a_feature_keeps_their_normal():
    rows = people(10)
    rows = with_lower_scores(rows, during(rows, 3, 9) & (rows.sex == "F"))
    watch(rows).backfill(day(0), day(2))
    watching = watch(rows, fairness=GROUPS)
    watching.backfill(day(3), day(7))
    watching.accept(day(3), ["amount"])
    watching.run(day(8))
    for metric in ("selection_ratio", "true_positive_gap"):
        found = select(watching.view(), metric=metric, segment="sex=F")
        assert found.status.iloc[-1] == "critical" and found.usual.iloc[-1] == pytest.approx(
            found.usual.iloc[0], abs=0.02
        )


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"fairness": {"groups": ["age"]}}, "Put them into bands"),
        ({"fairness": {"groups": ["sx"]}}, "Did you mean 'sex'"),
        ({"fairness": GROUPS, "model": REGRESSION}, "binary"),
        ({"fairness": GROUPS, "model": MODEL, "redact": ["sex"]}, "cannot be redacted"),
    ],
)
def test_groups_that_cannot_be_compared_are_refused(keys, told):
    with pytest.raises(UserError, match=told):
        watch(people(1, rows=200), **keys).run(day(0))


def test_a_floor_holds_for_a_group_that_is_small_in_every_window():
    rows = people(30, rows=300)
    rows["band"] = np.where(rows.id % 16 == 0, "old", "young")
    keys = {"labels": None, "layers": ["prediction"], "fairness": {"groups": ["band"]}}
    keys["alerts"] = {"metrics": {"selection_ratio": {"min": 0.8}}}
    assert not watch(rows, name="alike", **keys).backfill().pages
    unfair = rows.assign(score=rows.score.mask(rows.band == "old", 0.01))
    assert "band=old" in {page.segment for page in watch(unfair, name="unfair", **keys).backfill().pages}


@pytest.mark.parametrize("value", [None, "female"])
def test_rows_that_fall_out_of_every_group_page(value):
    rows = people(5, rows=400)
    rows.loc[during(rows, 2, 4) & (rows.sex == "F"), "sex"] = value
    (page,) = watch(rows, fairness=GROUPS).replay().pages
    assert page.kind == "pipeline_fault" and "sex is missing, or has a value that the reference lacks" in page.text


def test_the_calibration_of_a_period_is_that_of_its_rows_together():
    random = np.random.default_rng(0)
    scores = random.random(6000)
    positive = random.random(6000) < scores**1.5
    windows = np.array_split(np.arange(6000), 200)
    points = np.vstack([metrics.calibration_curve(scores[each], positive[each], np.ones(30)) for each in windows])
    together = metrics.calibration_error(scores, positive, np.ones(6000))
    assert metrics.merged_calibration_error(points).value == pytest.approx(together.value, abs=0.003)


@pytest.mark.parametrize(
    "keys", [{"fairness": {"groups": ["sex"]}}, {"segments": ["sex"]}, {"features": ["age", "sex"]}]
)
@pytest.mark.parametrize(("who", "advice"), [(["F"], "in sex=F"), (["F", "M"], "Multiply the scores")])
def test_one_factor_is_advised_only_if_the_odds_have_moved_for_everybody(keys, who, advice):
    rows, random = people(8, rows=1000), np.random.default_rng(5)
    has_moved = during(rows, 2, 7) & rows.sex.isin(who)
    chances = logistic(np.log(rows.score / (1 - rows.score)) + 1.8 * has_moved)
    sent = watch(rows.assign(fraud=(random.random(len(rows)) < chances).astype(int)), **keys).replay().pages
    assert advice in sent[-1].text
