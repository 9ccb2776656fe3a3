"""An accept lasts as long as it was meant to, whatever else is done to the reference."""

import pytest

from tests.settings.shop import TRAINING, plus, times

DEARER = times("amount", 1.8)
OLDER = plus("age", 12)


def accepted(shop):
    """Amounts have risen, and that was accepted after window 0."""
    shop.play([0], DEARER)
    assert shop.status(0, "amount") != "ok"
    shop.accept("amount", since=0)
    return shop


def assert_still_accepted(shop):
    shop.play([1, 2], DEARER)
    assert shop.status(2, "amount") == "ok"
    assert not [page for page in shop.pages() if page[0] > 0]
    assert "supersede" not in shop.actions()


def test_a_later_accept_leaves_the_end_of_an_earlier_one(open_shop):
    shop = open_shop()
    shop.play([0, 1], DEARER, OLDER)
    shop.accept("amount", since=0, until=3)
    shop.play([2], DEARER, OLDER)
    shop.accept("age", since=0)
    shop.play([3], DEARER, OLDER)
    assert (shop.status(3, "amount"), shop.status(3, "age")) == ("ok", "ok")

    shop.play([4, 5], OLDER)
    assert (shop.status(5, "amount"), shop.status(5, "age")) == ("ok", "ok")
    assert not [page for page in shop.pages() if page[0] > 2]
    shop.play([6, 7], DEARER, OLDER)
    assert (shop.status(7, "amount"), shop.status(7, "age")) == ("critical", "ok")


REFITS = {
    "dates": ({}, {}),
    "dates, and other features": ({}, {"features": ["amount", "age", "region"]}),
    "a training file": ({"reference": TRAINING}, {}),
    "a training file, and other bins": ({"reference": TRAINING}, {"bins": {"age": [0, 30, 40, 50, 100]}}),
}


@pytest.mark.parametrize(("reference", "edit"), REFITS.values(), ids=REFITS)
def test_an_accept_outlasts_a_fit_on_the_same_rows(open_shop, reference, edit):
    shop = accepted(open_shop(**reference))
    shop.edit(**edit)
    shop.drift("fit", shop.file)
    assert_still_accepted(shop)


def test_an_accept_outlasts_an_edit_of_the_excluded_dates(open_shop):
    """Without its last day the reference ends earlier, so taking the edit back gives it newer rows."""
    shop = accepted(open_shop())
    reference = shop.settings["reference"]
    shop.edit(reference=reference | {"exclude": [shop.start(-1)[:10]]})
    assert_still_accepted(shop)
    shop.edit(reference=reference)
    assert_still_accepted(shop)
    assert shop.actions().count("fit") == 3


def test_a_fit_on_newer_rows_takes_the_place_of_an_accept_and_says_so(open_shop):
    shop = accepted(open_shop())
    shop.play([2, 3])
    shop.edit(reference={"from": shop.start(2), "to": shop.end(3)})
    shop.play([4])
    assert shop.status(4, "amount") == "ok"
    assert shop.actions().count("supersede") == 1
    assert "takes the place of the accept" in shop.told()["log"]


def test_another_training_file_takes_the_place_of_an_accept(open_shop):
    shop = accepted(open_shop(reference=TRAINING))
    shop.reference_rows()[::2].to_parquet(shop.folder / "training.parquet")
    shop.drift("fit", shop.file)
    assert shop.actions().count("supersede") == 1


def test_a_segment_column_that_is_no_feature_can_be_accepted(open_shop):
    def in_the_east(rows):
        return rows.assign(region=rows.region.mask(rows.index % 2 == 0, "east"))

    shop = open_shop(segments=["region"])
    shop.play([0, 1], in_the_east)
    shop.accept("region", since=0)
    shop.play([2], in_the_east)
    findings = shop.monitor.view()
    assert set(findings.status[(findings.segment == "region=east") & (findings.subject == "age")]) == {"ok"}


def test_redaction_changes_no_figure_when_an_accept_of_categories_ends_under_another_accept(open_shop):
    """The classifier's sample is then moved from one list of categories to another, which is in another order."""

    def age_goes_with_merchant(rows):
        return rows.assign(age=rows.age + 25 * rows.merchant.str.endswith("food"))

    def less_food(rows):
        return rows[~rows.merchant.str.endswith("food") | (rows.index % 4 == 0)]

    shop = open_shop(every_window=age_goes_with_merchant, rows=1000, layers=["multivariate"])
    figures = {}
    for name, redact in {"shown": None, "hidden": ["merchant"]}.items():
        shop.edit(name=name, redact=redact)
        shop.play([0], less_food)
        shop.accept("merchant,age", since=0, until=1)
        shop.accept("amount", since=0)
        shop.play([2])
        figures[name] = sorted(shop.monitor.view().value)
    assert figures["hidden"] == figures["shown"]


def classifier_statuses(shop, first):
    findings = shop.monitor.view()
    later = findings[findings.window_start >= shop.start(first)]
    return set(later[later.layer == "multivariate"].status)


def test_a_passing_fault_in_another_feature_is_not_accepted_too(open_shop):
    shop = open_shop()
    shop.play([0, 1, 2], DEARER, OLDER)
    shop.accept("age", since=0)
    shop.play([3, 4, 5, 6, 7], OLDER)
    assert classifier_statuses(shop, 3) == {"ok"}
    assert not [page for page in shop.pages() if page[0] > 2]


def with_column(name):
    return lambda rows: rows.assign(**{name: rows.index % 7})


@pytest.mark.parametrize(
    "edit",
    [{"features": ["amount", "age", "income", "merchant", "extra"]}, {"segments": ["region"]}],
    ids=["a feature that only the sale's rows have", "a segment"],
)
def test_an_edit_during_a_sale_does_not_make_it_last(open_shop, edit):
    shop = open_shop()
    extra = with_column("extra")
    shop.play([0, 1, 2])
    shop.play([3, 4], DEARER, extra)
    shop.accept("amount", since=3, until=6)
    (shop.folder / "rows" / "reference.parquet").unlink()
    shop.edit(**edit)
    shop.play([5, 6], DEARER, extra)
    shop.play([7, 8, 9, 10, 11], extra)
    assert not [page for page in shop.pages() if page[0] > 4]


def test_check_needs_no_rows_of_a_reference_that_is_fitted(open_shop):
    shop = open_shop()
    shop.play([0])
    (shop.folder / "rows" / "reference.parquet").unlink()
    printed = shop.drift("check", shop.file)
    assert "The stored reference stays in use." in printed and "is in order" in printed
