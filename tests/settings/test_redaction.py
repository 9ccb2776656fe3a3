"""No value of a redacted column is stored or shown, whenever it was redacted and whatever role it has."""

import json
import subprocess
import sys

import pytest

from drift_lib import DriftError, UserError
from tests.settings.leaks import MARK, leaks, stored
from tests.settings.shop import BINARY, CLASSES, MULTICLASS, NEW_MERCHANT, TRAINING, concept_drift, new_merchant, plus

RICHER = plus("income", 1000)
SENSITIVE = ["merchant", "income"]
MERCHANTS = [f"{MARK}-food", f"{MARK}-fuel", f"{MARK}-games"]


def assert_hidden(shop, window, subjects=SENSITIVE):
    assert not leaks(stored(shop.warehouse))
    assert not leaks(shop.outputs(window, subjects))


def redact_later(shop, *columns, **settings):
    """What was told before cannot be taken back."""
    assert leaks(stored(shop.warehouse))
    shop.edit(redact=list(columns), **settings)
    shop.forget_told()


def in_the_north(change):
    return lambda rows: rows.mask(rows.region == f"{MARK}-north", change(rows), axis=0)


def test_the_search_finds_values_that_are_not_redacted(open_shop):
    shop = open_shop(redact=["merchant"])
    shop.play([0, 1], new_merchant, RICHER)
    assert {"drift_references.content", "drift_windows.profile", "warehouse.db"} & leaks(stored(shop.warehouse)).keys()
    assert {"terminal", "channel", "view findings", "library", "report"} <= leaks(shop.outputs(1)).keys()


def test_a_name_is_found_whatever_its_case(open_shop):
    shop = open_shop(redact=["Merchant", " INCOME "])
    shop.play([0, 1], new_merchant, RICHER)
    assert {subject for _, subject in shop.pages()} >= set(SENSITIVE)
    assert_hidden(shop, 1)


@pytest.mark.parametrize("command", ["fit", "run", "backfill"])
def test_a_misspelt_name_stops_a_first_run_before_any_value_is_stored(open_shop, command):
    shop = open_shop(redact=["merchnat", "income"], contract={"merchant": {"values": MERCHANTS}})
    shop.load(0, new_merchant)
    with pytest.raises(UserError, match=r"'merchnat', which is no column.*Did you mean 'merchant'"):
        shop.drift(command, shop.file)
    assert not leaks(shop.told())
    assert not leaks(stored(shop.warehouse))


def test_a_misspelt_name_that_is_added_later_shows_nothing_and_destroys_nothing(open_shop):
    shop = open_shop(redact=["income"])
    shop.play([0, 1], new_merchant, plus("age", 12))
    (before,) = shop.monitor.incidents()
    redact_later(shop, "income", "merchnat")
    shop.load(2, new_merchant, plus("age", 12))
    for command in (["run", "--window", shop.start(2)], ["explain"], ["report", "--out", shop.folder / "report.html"]):
        with pytest.raises(UserError, match="merchnat"):
            shop.drift(command[0], shop.file, *command[1:])
    with pytest.raises(UserError, match="merchnat"):
        shop.monitor.view()
    assert "merchnat" in shop.messages()
    assert not leaks(shop.told())

    shop.edit(redact=SENSITIVE)
    (after,) = [incident for incident in shop.monitor.incidents() if incident.id == before.id]
    about_age = [change for change in before.diagnosis.changes if change.startswith("age")]
    assert about_age and set(about_age) <= set(after.diagnosis.changes)
    shop.run(2)
    assert_hidden(shop, 2)


def test_redacting_a_column_later_leaves_the_text_about_one_whose_name_holds_its_name(open_shop):
    def rename(rows):
        return rows.rename(columns={"age": "mileage"}).rename(columns={"income": "age"})

    def about_mileage():
        lines = [*shop.drift("incidents", 1).splitlines(), *shop.drift("explain", shop.file, "mileage").splitlines()]
        messages = stored(shop.warehouse)["drift_outbox.body"].splitlines()
        return [line for line in [*lines, *messages] if "mileage" in line]

    shop = open_shop(every_window=rename, features=["age", "mileage"])
    shop.play([0, 1], plus("age", 1000), plus("mileage", 12))
    before = about_mileage()
    assert any(line.startswith("- mileage") and " -> " in line for line in before)
    redact_later(shop, "age")
    shop.monitor.apply_redaction()
    assert about_mileage() == before
    assert_hidden(shop, 1, ["age"])


@pytest.fixture(params=["sqlite", "postgresql"])
def each_database(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("DRIFT_WAREHOUSE_URL", request.getfixturevalue("postgres_url"))


def test_redacting_later_takes_columns_and_former_segments_out_of_all_that_is_stored(open_shop, each_database):
    changes = (new_merchant, RICHER, in_the_north(plus("age", 6)))
    bins = {"income": [7_311_000, 7_313_500, 7_314_000, 7_314_500, 7_319_000]}
    shop = open_shop(segments=["region"], bins=bins, **BINARY)
    shop.play([0, 1], *changes)
    shop.accept("merchant", since=0, until=9)
    shop.play([2], *changes)
    shop.load(1, new_merchant, RICHER)  # a corrected load, for the record of changed verdicts
    shop.run(1)
    shop.drift("prune", shop.file, "--before", shop.start(1))
    findings = shop.monitor.view()

    redact_later(shop, *SENSITIVE, "region", segments=None)
    shop.play([3], *changes)
    assert_hidden(shop, 1)
    kept = shop.monitor.view().query("window_start <= @findings.window_start.max()")
    tells_values = (findings.subject == "income") & findings.metric.isin(["mean", "wasserstein"])
    assert sorted(kept.value.dropna()) == sorted(findings.value[~tells_values].dropna())
    assert kept.segment.nunique() == 2
    assert (shop.status(3, "merchant"), shop.status(3, "income")) == ("ok", "warning")  # as labels show no harm


def test_a_message_that_was_queued_before_the_redaction_is_sent_without_values(open_shop):
    shop = open_shop(notify=[{"name": "team", "url": "file:no-such-folder/pages.txt"}])
    shop.load(0, new_merchant)
    shop.load(1, new_merchant)
    shop.monitor.backfill()
    with pytest.raises(DriftError, match="team"):
        shop.run(1)
    redact_later(shop, *SENSITIVE, notify=[{"name": "team", "url": "file:pages.txt"}])
    assert "Sent 1 message" in shop.drift("deliver", shop.file)
    assert "merchant" in shop.messages()
    assert_hidden(shop, 1)


def test_a_process_that_has_judged_nothing_can_redact(open_shop):
    """It has not imported the judge or the layers, whose records it must read."""
    shop = open_shop(**BINARY)
    shop.play([0, 1], new_merchant)
    redact_later(shop, *SENSITIVE)
    program = f"from drift_lib import Monitor; Monitor({str(shop.file)!r}).view()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not leaks(stored(shop.warehouse))


@pytest.mark.parametrize("when", ["from the start", "later"])
def test_broken_hard_rules_page_without_values(open_shop, when):
    names = ["Merchant", "Income"]
    expectations = {
        "expect_column_values_to_be_in_set": {"column": "merchant", "value_set": MERCHANTS},
        "expect_column_mean_to_be_between": {"column": "income", "max_value": 7_314_500},
    }
    contract = {"merchant": {"values": MERCHANTS}, "income": {"max": 7_316_000}}
    shop = open_shop(contract=contract, suite="suite.json", redact=names if when == "from the start" else None)
    suite = {"expectations": [{"type": kind, "kwargs": terms} for kind, terms in expectations.items()]}
    (shop.folder / "suite.json").write_text(json.dumps(suite))
    shop.play([0], new_merchant, plus("income", 2000))
    if when == "later":
        redact_later(shop, *names)
    findings = shop.monitor.view()
    assert set(findings.metric[findings.status == "critical"]) >= {"contract_values", "contract_max", *expectations}
    assert_hidden(shop, 0)


def unknown_labels(rows):
    return rows.assign(animal=rows.animal.mask(rows.index % 10 == 0, f"{MARK}-owl"))


def spend_as_income(rows):
    return rows.assign(spend=rows.spend + 7_314_000, forecast=rows.forecast + 7_314_000)


LABELLED = {
    "classes": (MULTICLASS, ["animal"]),
    "a positive class": (
        {"model": {"score": "p_2"}, "labels": {"column": "animal", "positive": CLASSES[2]}},
        ["animal"],
    ),
    "observed_when": (
        BINARY | {"labels": {"column": "fraud", "observed_when": {"region": f"{MARK}-north"}}},
        ["region"],
    ),
    "amounts": (
        {"model": {"task": "regression", "prediction": "forecast"}, "labels": {"column": "spend"}},
        ["spend", "forecast"],
    ),
}


@pytest.mark.parametrize("kind", LABELLED)
def test_performance_pages_without_the_values_of_the_labels(open_shop, kind):
    settings, columns = LABELLED[kind]
    shop = open_shop(every_window=spend_as_income, features=["age"], **settings)
    shop.play([0], concept_drift, unknown_labels)
    redact_later(shop, *columns)
    shop.play([1], concept_drift, unknown_labels)
    assert [subject for _, subject in shop.pages()] == ["model"]
    assert [incident.state for incident in shop.monitor.incidents()] == ["open"]
    assert_hidden(shop, 1, ["model"])


@pytest.mark.parametrize("role", [{"segments": ["version"]}, {"model": {"score": "score", "version": "version"}}])
def test_a_column_that_findings_are_named_after_cannot_be_redacted(open_shop, role):
    shop = open_shop(redact=["Version"], **role)
    with pytest.raises(UserError, match="'Version' cannot be redacted"):
        shop.drift("fit", shop.file)


def test_a_column_that_once_named_the_model_versions_cannot_be_redacted(open_shop):
    shop = open_shop(model={"score": "score", "version": "version"})
    shop.play([0])
    shop.edit(model={"score": "score"}, redact=["version"])
    with pytest.raises(UserError, match="named the model versions"):
        shop.run(0)


def test_a_column_that_is_taken_off_the_list_is_shown_again_and_can_be_put_back(open_shop):
    shop = open_shop(segments=["region"])
    shop.play([0], RICHER)
    shop.edit(segments=None, redact=[*SENSITIVE, "region"])
    shop.play([1], RICHER)
    shop.accept("income", since=0)

    shop.edit(segments=["region"], redact=None)
    shop.play([2, 3], new_merchant, RICHER)
    assert NEW_MERCHANT in shop.messages()
    assert f"{MARK}-food" in shop.drift("explain", shop.file, "merchant")
    assert leaks({"explanation": shop.drift("explain", shop.file, "income")})
    assert f"region={MARK}-north" in set(shop.monitor.view().segment)
    assert shop.status(3, "income") == "ok"

    redact_later(shop, *SENSITIVE, "region", segments=None)
    shop.play([4], new_merchant, RICHER)
    assert_hidden(shop, 3)
    assert shop.monitor.view().segment.nunique() == 2


@pytest.mark.parametrize("reference", [{}, {"reference": TRAINING}], ids=["dates", "training"])
def test_a_column_that_is_taken_off_the_list_keeps_its_normal_when_the_rows_are_gone(open_shop, reference):
    shop = open_shop(redact=SENSITIVE, **reference)
    shop.play([0, 1], RICHER)
    (shop.folder / "training.parquet").unlink()
    (shop.folder / "rows" / "reference.parquet").unlink()
    shop.edit(redact=None)
    shop.play([2], RICHER)
    assert shop.status(2, "income") == "critical"
    assert "refit" not in shop.actions()
    assert "income, merchant stay hidden" in shop.told()["log"]
    assert "wasserstein" not in shop.drift("explain", shop.file, "income")

    shop.edit(redact=["merchnat"])
    with pytest.raises(UserError, match="Did you mean 'merchant'"):
        shop.drift("fit", shop.file)


def test_a_stored_value_with_a_null_character_does_not_stop_the_redaction(open_shop, each_database):
    shop = open_shop(layers=["schema"])
    shop.load(0, lambda rows: rows.assign(merchant=f"{MARK}\0"))
    shop.monitor.backfill()
    redact_later(shop, *SENSITIVE)
    shop.monitor.apply_redaction()
    assert not leaks(stored(shop.warehouse))
