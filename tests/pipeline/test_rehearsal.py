"""Settings that are well formed and yet do not fit the data."""

import pytest

from drift_lib import Monitor
from drift_lib.pipeline.checking import check
from tests.worlds import LABELS, MODEL, payments, select, settings

LABEL_MISTAKES = [
    ({"labels": LABELS | {"positive": "fraud"}}, "no label is positive"),
    ({"labels": LABELS | {"observed_when": {"country": "us"}}}, "no row has a score and can get a label"),
    ({"labels": LABELS | {"source": {"path": "positives.parquet"}}}, "set `labels.missing_means: 0`"),
]


@pytest.fixture
def watch(tmp_path, monkeypatch):
    rows = payments(2, rows=200, scored=True)
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.loc[rows.fraud == 1, ["id", "fraud", "labeled_at"]].to_parquet(tmp_path / "positives.parquet")
    monkeypatch.chdir(tmp_path)
    return lambda more: Monitor(settings(source={"path": "rows.parquet"}, model=MODEL, labels=LABELS) | more)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        *LABEL_MISTAKES,
        ({"labels": LABELS | {"source": {"path": "rows.parquet"}, "join_on": "country"}}, "Use a compound key"),
        ({"model": {"score": "score", "threshold": 50}}, "no score comes near"),
        ({"model": {"score": "amount"}}, "not probabilities"),
    ],
)
def test_check_names_the_mistake(watch, mistake, words):
    ((_, problem),) = check(watch(mistake).config).problems
    assert words in problem


def test_check_notes_a_rule_that_would_page_at_once_and_kinds_that_nobody_is_told_of(watch):
    notify = [{"url": "file:pages.txt", "kinds": ["pipeline_fault", "covariate_drift", "prior_shift"]}]
    report = check(watch({"contract": {"amount": {"min": 0, "max": 20}}, "notify": notify}).config)
    assert report.problems == []
    _, rule, kinds = report.notes
    assert "`max` of 'amount'" in rule and "No channel takes concept_drift" in kinds


def test_check_notes_a_column_that_only_the_training_file_has(watch):
    payments(0, rows=200, scored=True).assign(outcome=lambda rows: rows.age > 40).to_parquet("training.parquet")
    report = check(watch({"reference": {"source": {"path": "training.parquet"}}}).config)
    assert [note for note in report.notes if "The source lacks the reference's 'outcome'" in note]


@pytest.mark.parametrize(("mistake", "words"), LABEL_MISTAKES)
def test_labels_that_cannot_be_used_never_leave_a_window_ok(watch, mistake, words):
    watching = watch(mistake)
    assert set(watching.backfill().statuses.values()) == {"warning"}
    assert words in str(select(watching.view(), metric="labels_unusable").detail.iloc[0])
