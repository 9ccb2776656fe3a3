"""Columns and values whose names could be taken for something else."""

import numpy as np
import pytest

from tests.settings.shop import BINARY, concept_drift, plus

BUILT_IN = ["model", "all", "row_count"]


def age_follows_amount(rows):
    """Each column keeps its values, so only the classifier can tell."""
    return rows.assign(age=np.sort(rows.age)[rows.amount.rank().astype(int) - 1])


def few_rows(rows):
    return rows[:40]


# A fault of each built-in subject, and the layer that pages for it.
FAULTS = {
    "model": (concept_drift, "performance"),
    "all": (age_follows_amount, "multivariate"),
    "row_count": (few_rows, "schema"),
}


def with_feature(open_shop, name, **settings):
    def rename(rows):
        return rows.rename(columns={"income": name})

    return open_shop(every_window=rename, features=["amount", "age", name], **BINARY, **settings)


def paging_layers(shop, subject):
    pages = shop.monitor.view("pages")
    return set(pages.layer[pages.subject == subject])


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_feature_that_must_not_page_does_not_mute_the_subject_of_the_same_name(open_shop, name):
    fault, layer = FAULTS[name]
    shop = with_feature(open_shop, name, alerts={"features": {name: {"page": False}}})
    shop.play([0, 1], fault)
    assert paging_layers(shop, name) == {layer}
    assert "drift incidents 1" in shop.messages()

    shop.play([2, 3], plus(name, 1000))
    assert shop.status(3, name) == "warning"
    assert paging_layers(shop, name) == {layer}


@pytest.mark.parametrize("name", BUILT_IN)
def test_brackets_name_the_built_in_subject_and_leave_the_feature_alone(open_shop, name):
    fault, _ = FAULTS[name]
    shop = with_feature(open_shop, name, alerts={"features": {f"({name})": {"page": False}}})
    shop.drift("check", shop.file)
    shop.play([0, 1], fault)
    assert not paging_layers(shop, name)

    shop.play([2, 3], plus(name, 1000))
    assert "univariate" in paging_layers(shop, name)


def test_an_accept_is_recorded_under_a_name_that_tells_the_subject_from_the_feature(open_shop):
    shop = with_feature(open_shop, "model")
    shop.play([0])
    shop.accept("(model)", since=0)
    shop.accept("model", since=0)
    actions = shop.monitor.view("actions")
    assert sorted(actions.subject[actions.action == "accept"]) == ["(model)", "model"]


def test_a_segment_is_no_part_of_another_whose_name_it_begins_with(open_shop):
    cities = ["Washington", "Washington, DC", *["Boston"] * 8]

    def in_cities(rows):
        return rows.assign(city=np.resize(cities, len(rows)))

    def older_in(city):
        return lambda rows: rows.assign(age=rows.age.mask(rows.city == city, rows.age + 12))

    shop = open_shop(every_window=in_cities, rows=2000, segments=["city"], features=["age"], layers=["univariate"])
    shop.edit(alerts={"persistence": {"windows": 1, "of": 1}})
    shop.play([0, 1], older_in("Washington"), older_in("Washington, DC"))
    segments = {"city=Washington", "city=Washington, DC"}
    assert set(shop.monitor.view("pages").segment) == segments
    (incident,) = shop.monitor.incidents()
    assert {member.target.slice.name for member in incident.members} == segments
    assert incident.title == "age in city=Washington, age in city=Washington, DC"
