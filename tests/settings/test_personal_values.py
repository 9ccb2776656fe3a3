"""Emails and phone, card and account numbers are neither stored nor shown, though nobody has asked for that."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from drift_lib import DriftError, UserError, compare
from drift_lib.cli import app
from tests.settings.leaks import MARK, personal_values, stored
from tests.settings.shop import BINARY, MULTICLASS


def email(number):
    return f"user{number}@example.com"


def card(number):
    start = f"41111111111{number:04}"
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in start[::2])
    return int(f"{start}{-(doubled + sum(map(int, start[1::2]))) % 10}")


KINDS = {
    "contact": email,
    "written": lambda number: f"(202) 555-01{number:02}",
    "international": lambda number: f"+120255501{number:02}",
    "dialled": lambda number: 2025550100 + number,
    "paid_with": card,
    "account_number": lambda number: 31926800 + number,
    "acct": lambda number: f"ACC{31926800 + number}",
    "cc_num": lambda number: 411111110000 + number,
    "contact_no": lambda number: 31926800 + number,
}


def people(numbers):
    return pd.DataFrame({name: [value_of(number) for number in numbers] for name, value_of in KINDS.items()})


def with_people(rows):
    return rows.join(people(rows.index % 30))


def other_people(rows):
    return rows.assign(**people(rows.index % 3 * 20))


def assert_nothing_personal(shop, window, subjects):
    assert not personal_values(stored(shop.warehouse))
    assert not personal_values(shop.outputs(window, subjects))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_compare_measures_them_and_shows_only_what_is_revealed(tmp_path, suffix):
    files = [str(tmp_path / f"{name}.{suffix}") for name in ("old", "new")]
    for file, numbers in zip(files, (np.arange(600) % 30, np.arange(600) % 3 * 20), strict=True):
        getattr(people(numbers), f"to_{suffix}")(file, index=False)
    assert compare(files[0], files[0]).status == "ok"
    found = compare(*files)
    assert set(found.drifted) == set(found.redacted) == set(KINDS)
    printed = CliRunner().invoke(app, ["compare", *files, "--json"]).output
    assert not personal_values({"text": repr(found), "html": found._repr_html_(), "json": printed})

    printed = CliRunner().invoke(app, ["compare", *files, "--reveal", "contact"]).output
    assert email(40) in printed and not personal_values({"others": printed.replace("@example", "")})


def test_ordinary_numbers_and_codes_are_not_taken_for_personal():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "paid": random.lognormal(21, 1.5, 500).round(),
            "revenue": random.integers(2e9, 9e9, 500),
            "seen": random.integers(1.7e9, 1.8e9, 500),
            "seen_exactly": random.integers(1.7e12, 1.8e12, 500),
            "hour": 2025030400 + random.integers(0, 24, 500),
            "zip": random.choice(["01234", "10001-4356", "94105"], 500),
            "browser": random.choice(["120.0.6099.109", "10.200.100.1"], 500),
            "scanned": random.choice([4006381333931, 5901234123457, 36000291452], 500),
            "sku": random.choice(["4815162342", "8675309123"], 500),
        }
    )
    found = compare(rows, rows.assign(sku="7204819365"), layers=["schema", "univariate"])
    assert not found.redacted and "7204819365" in repr(found)


def verdicts(found):
    findings = found.to_frame().query("metric not in ('mean', 'wasserstein')")
    return findings[["subject", "metric", "value", "status"]]


def test_amounts_of_ten_digits_show_and_a_guess_changes_no_verdict():
    random = np.random.default_rng(0)
    amounts = {
        "total_assets": random.normal(5e9, 5e8, 300),
        "views": random.lognormal(22.2, 0.3, 300),
        "ram": 2.0 ** np.array([31, 32, 33]),
        "views_mobile": random.uniform(1e5, 9e5, 300),
    }
    doubtful = {
        "x7": random.uniform(2e9, 9e9, 300),
        "quota": random.uniform(2e9, 9e9, 5),
        "reached": 2025550100 + np.arange(30),
        "rang": random.choice([202, 212, 312, 415, 917], 300) * 1e7 + random.uniform(2e6, 1e7, 300),
        "mobile": random.normal(5e6, 5e5, 300),
    }
    pools = amounts | doubtful
    old, new = (
        pd.DataFrame({name: random.choice(pool.astype(int), 2000) + moved for name, pool in pools.items()})
        for moved in (0, 17)
    )
    found = compare(old, new, layers=["schema", "univariate"])
    assert set(found.redacted) == set(doubtful)
    assert set(found.drifted) == {"reached"}
    revealed = compare(old, new, layers=["schema", "univariate"], reveal=list(pools))
    pd.testing.assert_frame_equal(*(verdicts(each).reset_index(drop=True) for each in (found, revealed)))


def test_numbers_that_only_fit_phones_stay_numeric_with_rounded_edges(open_shop):
    def numbered(moved):
        return lambda rows: rows.assign(x7=2025550143 + rows.index % 10 * 700_123_457 + moved)

    shop = open_shop(every_window=numbered(0), features=["x7"], layers=["schema", "univariate"])
    shop.play([0], numbered(17))
    assert shop.status(0, "x7") == "ok"
    bins = shop.monitor.job().reference(1).layout.bins["x7"]
    assert bins.ordered and not (bins.edges % 1000).any()
    assert not personal_values(stored(shop.warehouse))


def test_numbers_that_never_repeat_are_measured_by_their_leading_digits(open_shop):
    def numbered(first):
        return lambda rows: rows.assign(dialled=first + rows.index * 74_959 + rows.id // 10_000)

    shop = open_shop(every_window=numbered(2025550100), features=["dialled"])
    shop.play([0])
    shop.play([1], numbered(2035550100))
    assert (shop.status(0, "dialled"), shop.status(1, "dialled")) == ("ok", "critical")
    edges = shop.monitor.job().reference(1).layout.bins["dialled"].edges
    assert np.allclose(edges, edges.round(-5), rtol=1e-6)


def test_a_monitor_pages_on_them_without_values_until_they_are_revealed(open_shop):
    features = ["contact", "dialled", "paid_with"]
    shop = open_shop(
        every_window=with_people,
        features=features,
        layers=["schema", "univariate"],
        contract={"contact": {"values": [email(1)]}},
    )
    shop.play([0, 1], other_people)
    assert {subject for _, subject in shop.pages()} >= set(features)
    assert_nothing_personal(shop, 1, ["contact", "dialled"])

    shop.edit(reveal=["Contact", "dialled"])
    shop.play([2], other_people)
    assert email(1) in shop.drift("explain", shop.file, "contact")
    assert "20255501" in shop.drift("explain", shop.file, "dialled")

    shop.edit(reveal=None)
    shop.forget_told()
    shop.play([3], other_people)
    assert shop.status(3, "contact") == shop.status(3, "dialled") == "critical"
    assert not personal_values(stored(shop.warehouse) | shop.told())


def test_a_few_among_ordinary_values_are_hidden_whether_they_are_old_or_new(open_shop):
    def instead(column, value, every):
        return lambda rows: rows.assign(**{column: rows[column].mask(rows.index % every == 0, value)})

    shop = open_shop(
        every_window=instead("merchant", email(1), 10),
        features=["merchant"],
        layers=["schema", "univariate", "performance"],
        **MULTICLASS,
    )
    changes = [instead("merchant", email(1), 2), instead("merchant", "202-555-0143", 7), instead("merchant", "gold", 9)]
    shop.play([0, 1], *changes, instead("animal", email(2), 10))
    assert shop.status(1, "merchant") == "critical"
    assert "gold" in shop.monitor.view().to_csv() and f"{MARK}-food" in shop.drift("explain", shop.file, "merchant")
    assert_nothing_personal(shop, 1, ["merchant", "model"])


@pytest.mark.parametrize("stray", [card(7), 2025550143])
@pytest.mark.parametrize("rows_with_it", [1, 600])
def test_one_that_strays_into_a_column_of_amounts_leaves_only_its_size(stray, rows_with_it):
    old = pd.DataFrame({"amount": np.arange(600) % 97 + 0.5})
    new = old.assign(amount=old.amount.mask(old.index < rows_with_it, stray))
    found = compare(old, new).to_frame().set_index("metric").value
    assert found["mean"] == pytest.approx(new.amount.mean(), rel=0.005)
    total_of_others = new.amount[rows_with_it:].sum()
    assert (found["mean"] * len(new) - total_of_others) / rows_with_it == pytest.approx(float(f"{stray:.3g}"), rel=1e-9)


def test_segments_are_measured_under_pseudonyms(open_shop):
    def with_agents(rows):
        team = np.where(rows.index % 3, np.where(rows.index % 3 == 1, "night", "day"), email(9))
        return rows.assign(agent=[email(number) for number in rows.index % 2], team=team)

    shop = open_shop(
        every_window=with_agents,
        features=["age"],
        segments=["agent", "team"],
        layers=["univariate", "performance"],
        **BINARY,
    )
    shop.play([0], lambda rows: rows.assign(age=rows.age + 15 * (rows.agent == email(1))))
    findings = shop.monitor.view().dropna(subset=["segment", "value"])
    for layer in ("univariate", "performance"):
        segments = set(findings.segment[findings.layer == layer])
        assert sorted(segment.partition("#")[0] for segment in segments) == [
            *("agent=", "agent=", "team=", "team=day", "team=night")
        ]
    assert findings.query("status == 'critical' and segment.str.startswith('agent')").segment.nunique() == 1
    shop.play([1])
    assert "refit" not in shop.actions()
    assert not personal_values(stored(shop.warehouse) | shop.told())


def test_categories_that_are_never_shown_are_stored_as_hashes_and_still_known(open_shop):
    def with_stores(rows):
        return rows.assign(store=np.where(rows.index % 2, "flagship", [f"kiosk-{n}" for n in rows.id % 10_000]))

    shop = open_shop(every_window=with_stores, features=["store"])
    shop.play([0])
    shop.accept("store", since=0)
    shop.play([1], lambda rows: rows.assign(store=rows.store.mask(rows.index < 40, "pop-up")))
    everything = "".join(stored(shop.warehouse).values())
    assert "flagship" in everything and "kiosk-" not in everything
    assert list(shop.monitor.view().query("metric == 'new_category_share'").value) == [0, 0.1]


@pytest.mark.parametrize("folder", [f"merchant={MARK}-food", "contact=user1%40example.com"])
def test_an_error_does_not_tell_the_value_in_a_folders_name(open_shop, folder):
    shop = open_shop(redact=["merchant"], layers=["schema"])
    (shop.folder / "rows" / folder).mkdir()
    (shop.folder / "rows" / folder / "0.parquet").write_text("no table")
    for command in (["check"], ["backfill"], ["run", "--window", shop.start(0)]):
        with pytest.raises(DriftError, match=r"=\(withheld\)"):
            shop.drift(command[0], shop.file, *command[1:])
    assert folder not in str(shop.told())


def test_a_column_cannot_be_both_redacted_and_revealed(open_shop):
    shop = open_shop(redact=["merchant"], reveal=["Merchant"])
    with pytest.raises(UserError, match="both `redact` and `reveal`"):
        shop.drift("fit", shop.file)
