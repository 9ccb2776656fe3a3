"""A large change is seen wherever it falls, and a change in how values are written is none."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from drift_lib import Monitor, compare
from drift_lib.pipeline.checking import check
from tests.worlds import day, during, monitor, paged, payments, select

ROWS = 2000
STORES = np.array([f"store {number}" for number in range(400)])


def jsd(found, column):
    return select(found.to_frame(), subject=column, metric="js_divergence").value.item()


def frames(column, reference, current):
    return pd.DataFrame({column: reference}), pd.DataFrame({column: current})


@pytest.fixture(params=["parquet", "csv"])
def saved(request, tmp_path):
    def save(*tables):
        paths = [tmp_path / f"{number}.{request.param}" for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            getattr(table, f"to_{request.param}")(path, index=False)
        return paths

    return save


@pytest.mark.parametrize("share", [1, 0.2])
def test_rows_that_move_to_one_rare_value_are_critical_and_name_it(share):
    random = np.random.default_rng(0)
    before = random.choice(STORES, ROWS)
    rarest = pd.Series(before).value_counts().index[-1]
    after = np.where(random.random(ROWS) < share, rarest, random.choice(STORES, ROWS))
    found = compare(*frames("store", before, after))
    assert (found.status, found.drifted) == ("critical", ["store"])
    assert rarest in repr(found)


def test_half_of_the_rare_values_vanish():
    random = np.random.default_rng(0)
    assert (
        compare(*frames("store", random.choice(STORES, ROWS), random.choice(STORES[:200], ROWS))).status == "critical"
    )


@pytest.mark.parametrize("seed", range(12))
def test_samples_of_long_tails_and_heavy_tails_are_not_drift(seed):
    random = np.random.default_rng(seed)

    def draw(rows):
        columns = {"store": random.choice(STORES, rows), "item": [f"i{each}" for each in random.zipf(1.3, rows)]}
        return pd.DataFrame(columns | {"pareto": random.pareto(1, rows), "cauchy": random.standard_cauchy(rows)})

    found = compare(draw(random.choice([1000, 20_000])), draw(random.choice([50, 500, 5000])), layers=["schema"])
    assert found.status == "ok"


@pytest.mark.parametrize("seed", range(5))
def test_a_long_tail_that_a_small_reference_has_missed_is_not_drift(seed):
    random = np.random.default_rng(seed)
    small, large = (np.where(random.random(rows) < 0.95, 0, random.lognormal(3, 2, rows)) for rows in (100, 20_000))
    assert compare(*frames("refund", small, large), layers=["schema"]).status == "ok"


def test_a_monitor_pages_for_a_rare_value_that_takes_over():
    rows = payments(10, rows=300)[["id", "ts"]]
    rows["store"] = np.random.default_rng(0).choice(STORES, len(rows))
    rarest = rows.store[during(rows, -42, -1)].value_counts().index[-1]
    rows.loc[during(rows, 7, 9), "store"] = rarest
    watching = monitor(rows)
    assert paged(watching.backfill())[0] == (7, "store")
    watching.run(day(9))
    assert rarest in watching.incidents()[0].diagnosis.changes[0]


@pytest.mark.parametrize("wild", [1e7, 5e4])
def test_a_tail_that_grows_towards_one_wild_value_or_past_it(wild):
    rows = payments(10)[["id", "ts", "amount"]]
    rows.loc[0, "amount"] = wild
    rows.loc[during(rows, 6, 9) & (rows.amount > 150), "amount"] *= 1000
    rows.loc[rows.index[during(rows, 2)][0], "amount"] = 1e9  # alone, which is no alert
    result = monitor(rows).backfill()
    assert paged(result)[0] == (6, "amount")
    assert list(result.statuses.values())[:6] == ["ok"] * 6
    found = compare(rows[during(rows, -42, -1)], rows[during(rows, 6, 9)], features=["amount"])
    assert (found.status, found.drifted) == ("critical", ["amount"])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("levels", [False, True])
def test_a_feature_beyond_its_range_that_grows_again_pages_again(sign, levels):
    rows = payments(16, rows=300)[["id", "ts", "age"]]
    if levels:
        rows["age"] = 20.0 + 10 * (rows.id % 4)
    rows.loc[during(rows, 2, 15), "age"] *= sign * 1000
    rows.loc[during(rows, 10, 15), "age"] *= 1000
    assert paged(monitor(rows, layers=["schema", "univariate"]).backfill()) == [(2, "age"), (10, "age")]


@pytest.mark.parametrize("base", [7 * 10**17, -(2**62), 7 * 10**15, 10**8])
def test_large_codes_that_differ_in_their_last_digit(saved, base):
    codes = base + np.arange(ROWS) % 5
    assert jsd(compare(*saved(*frames("code", codes, codes + 5))), "code") == pytest.approx(1)
    assert jsd(compare(*saved(*frames("code", codes, codes[::-1]))), "code") == 0


def test_large_amounts_stay_numbers():
    amounts = np.random.default_rng(0).integers(10**17, 10**18, ROWS)
    assert compare(*frames("wei", amounts, amounts * 3)).drifted == ["wei"]


WRITTEN = {
    "typed": lambda lengths: lengths,
    "pandas": lambda lengths: lengths.astype(str),
    "python": lambda lengths: [str(length.to_pytimedelta()) for length in lengths],
    "iso": lambda lengths: [length.isoformat() for length in lengths],
    "words": lambda lengths: [f"{length.seconds // 60} minutes, {length.seconds % 60} secs" for length in lengths],
    "player": lambda lengths: [str(length.to_pytimedelta()).removeprefix("0:") for length in lengths],
    "log": lambda lengths: [f"{length.seconds // 60}m {length.seconds % 60}s" for length in lengths],
}


@pytest.mark.parametrize("form", WRITTEN)
def test_durations_are_numbers(saved, form):
    seconds = np.random.default_rng(0).integers(30, 3000, 500)
    lengths = [pd.Series(pd.to_timedelta(seconds * factor, unit="s")) for factor in (1, 10)]
    found = compare(*saved(*frames("wait", *map(WRITTEN[form], lengths))))
    assert jsd(found, "wait") == pytest.approx(jsd(compare(*frames("wait", seconds, seconds * 10)), "wait"))
    assert select(found.to_frame(), metric="mean").value.item() == pytest.approx(seconds.mean() * 10)


def test_negative_and_long_durations_read_as_pandas_reads_them():
    lengths = pd.Series(pd.to_timedelta(np.random.default_rng(0).integers(-(10**9), 10**9, 300), unit="ms"))
    for form in ("pandas", "python"):
        found = compare(*frames("wait", lengths, WRITTEN[form](lengths)), layers=["univariate"]).to_frame()
        assert select(found, metric="mean").value.item() == pytest.approx(lengths.dt.total_seconds().mean())


def test_the_intervals_in_a_parquet_file_are_durations(tmp_path):
    lengths = "to_months((range % 2)::int) + to_days(3) + to_minutes(range)"
    rows = duckdb.sql(f"SELECT CASE WHEN range % 9 > 0 THEN {lengths} END AS wait FROM range(500)")
    rows.to_parquet(str(tmp_path / "rows.parquet"))
    [(expected,)] = rows.aggregate("avg(epoch(wait))").fetchall()
    found = compare(tmp_path / "rows.parquet", tmp_path / "rows.parquet").to_frame()
    assert select(found, metric="mean").value.item() == pytest.approx(expected)


def test_a_databases_intervals_are_durations(tmp_path):
    rows = payments(3, rows=100)[["id", "ts", "amount"]]
    rows.loc[during(rows, 1, 2), "amount"] *= 1000
    rows.loc[::9, "amount"] = None
    with duckdb.connect(tmp_path / "rows.duckdb") as database:
        database.from_df(rows).select("id, ts, to_hours(amount::int) AS wait").create("rows")
    watching = monitor(None, source={"url": f"duckdb:///{tmp_path / 'rows.duckdb'}", "table": "rows"})
    assert (1, "wait") in paged(watching.backfill())
    mean = select(watching.view(), metric="mean").value.iloc[0]
    assert mean == pytest.approx(rows.amount[during(rows, 0)].mean() * 3600, rel=0.01)
    assert check(watching.config).problems == []


@pytest.mark.parametrize(("terms", "named"), [(["3M", "6M", "24M"], "24M"), (["1 day", "2 days", "9 days"], "172800")])
def test_a_few_short_codes_are_categories_and_a_few_durations_are_not(terms, named):
    assert named in repr(compare(*frames("term", terms[:2] * 50, terms[::2] * 50)))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("share", "spread"), [(0.005, 0), (0.01, 0), (0.03, 0), (0.15, 0), (0.05, 1e5)])
def test_a_tail_that_grows_into_the_gap_beside_a_placeholder(sign, share, spread):
    random = np.random.default_rng(0)

    def amounts(factor):
        usual = random.exponential(39, 5000)
        far = random.normal(9_999_999, spread, 5000)
        return sign * np.where(random.random(5000) < share, far, np.where(usual > 120, usual * factor, usual))

    assert compare(*frames("amount", amounts(1), amounts(1))).status == "ok"
    assert compare(*frames("amount", amounts(1), amounts(1000))).drifted == ["amount"]


def with_unmeasured_columns(rows):
    tokens = [f"token {number}" for number in rows.id]
    return rows[["id", "ts", "age"]].assign(born=rows.ts.dt.normalize(), token=tokens, tags=[["a"]] * len(rows))


@pytest.mark.parametrize("column", ["born", "token", "tags"])
@pytest.mark.parametrize("change", ["removed", "null", "retyped"])
def test_a_column_without_a_drift_test_gets_the_schema_checks(tmp_path, column, change):
    rows = with_unmeasured_columns(payments(1, rows=100))
    before = rows[during(rows, -42, -1)]
    after = rows[during(rows, 0)].drop(columns=column)
    if change != "removed":
        after[column] = None if change == "null" else 1.5
    features = ["age", "born", "token", "tags"]
    found = compare(before, after, features=features).to_frame()
    assert select(found, status="critical").subject.tolist() == [column]

    before.to_parquet(tmp_path / "before.parquet")
    after.to_parquet(tmp_path / "after.parquet")
    watching = monitor(None, source={"path": str(tmp_path / "*.parquet")}, features=features)
    assert paged(watching.run(day(0))) == [(0, column)]


def test_a_column_that_only_the_reference_has_is_one_finding(tmp_path):
    rows = payments(1, scored=True).drop(columns="labeled_at")
    training = rows[during(rows, -42, -1)].drop(columns=["id", "ts"])
    today = rows[during(rows, 0)].drop(columns="fraud")
    training.to_parquet(tmp_path / "train.parquet")
    watching = monitor(today, reference={"source": {"path": str(tmp_path / "train.parquet")}})
    watching.run(day(0))
    for found in (compare(training, today).to_frame(), watching.view()):
        raised = found[found.status.isin(["warning", "critical"])]
        assert list(zip(raised.subject, raised.metric, strict=True)) == [("fraud", "column_missing")]


@pytest.mark.parametrize("levels", [7, 49])
@pytest.mark.parametrize("written", [lambda x: x.round(4), lambda x: x.round(3), lambda x: x.astype("float32")])
def test_levels_that_are_written_with_fewer_digits_are_not_drift(saved, levels, written):
    exact = (1 + np.arange(ROWS) % levels) / 7
    for sides in ((exact, written(exact)), (written(exact), exact)):
        assert jsd(compare(*saved(*frames("level", *sides))), "level") == 0


def test_a_level_that_really_moves_is_drift():
    prices = np.random.default_rng(0).choice([9.99, 99.99], ROWS)
    assert compare(*frames("price", prices, np.where(prices < 10, 10.49, prices))).status == "critical"


@pytest.mark.parametrize("blank_rows", [460, 461])
def test_rows_without_any_value_are_no_load_that_ran_twice(blank_rows):
    rows = payments(2, rows=1000)
    rows["ts"] = rows.ts.dt.normalize()
    rows.loc[rows.index[during(rows, 0)][:blank_rows], ["amount", "age", "merchant", "country"]] = None
    rows = pd.concat([rows, rows[during(rows, 1)]])
    watching = monitor(rows.drop(columns="id"), id=[], layers=["schema"])
    watching.backfill()
    assert select(watching.view(), metric="twin_row_share").status.tolist()[0] == "ok"
    assert select(watching.view(), metric="twin_row_share").value.tolist()[1] > 0.9


def test_rows_that_a_fault_makes_alike_are_no_load_that_ran_twice():
    rows = payments(1)[["ts", "amount", "merchant", "country"]].assign(ts=lambda rows: rows.ts.dt.normalize())
    rows.loc[during(rows, 0), "amount"] *= 1000
    assert paged(monitor(rows, id=[], layers=["schema"]).backfill()) == [(0, "amount")]


def months_with_a_sale(shift):
    """Two years, with a sale of ten times the rows on the 15th of each month. `shift` comes in the last half year."""
    random = np.random.default_rng(0)
    days = pd.date_range("2023-01-01", "2024-12-31")
    rows = pd.DataFrame({"ts": days.repeat(np.where(days.day == 15, 400, 40))})
    on_sale = rows.ts.dt.day == 15
    rows["amount"] = random.normal(size=len(rows)) + 5 * on_sale + shift * (rows.ts >= "2024-07-01")
    rows["age"] = random.normal(size=len(rows))
    rows["score"] = random.random(len(rows))
    rows["fraud"] = np.where(on_sale, rows.score < 0.5, random.random(len(rows)) < rows.score).astype(int)
    return rows, [{"from": date.date(), "to": date.date()} for date in days[days.day == 15]]


@pytest.mark.parametrize("shift", [0, 1])
def test_a_brief_event_excuses_its_own_rows_and_not_its_month(shift):
    rows, events = months_with_a_sale(shift)
    rows.loc[rows.ts == "2024-03-15", "age"] = None
    reference = {"from": "2023-01-01", "to": "2023-12-31"}
    model = {"model": {"score": "score"}, "labels": {"column": "fraud"}}
    keys = {"name": "shop", "timestamp": "ts", "window": "month", "reference": reference, "events": events}
    pages = Monitor(keys | model, data=rows).backfill().pages
    on_columns = {(page.window[:7], page.subject) for page in pages if page.subject != "all"}
    assert {subject for _, subject in on_columns} == ({"age", "amount"} if shift else {"age"})
    assert all(month in ("2024-07", "2024-08") for month, subject in on_columns if subject == "amount")


@pytest.mark.parametrize(("shift", "first_day"), [(0, 0), (0.4, 0), (0.4, 5), (0.4, 12), (0.4, 20)])
def test_a_lasting_shift_pages_against_a_training_file(tmp_path, shift, first_day):
    rows = payments(first_day + 14, rows=1000)[["id", "ts", "age", "amount"]]
    rows.loc[during(rows, first_day, 99), "age"] += 10 * shift
    rows[during(rows, -42, -1)].drop(columns="ts").to_parquet(tmp_path / "train.parquet")
    training = {"source": {"path": str(tmp_path / "train.parquet")}}
    pages = paged(monitor(rows[during(rows, 0, 99)], reference=training, layers=["univariate"]).backfill())
    assert [(first_day <= number < first_day + 7, subject) for number, subject in pages] == [(True, "age")] * bool(
        shift
    )


@pytest.mark.parametrize("form", ["${:,.2f}", "{:,.0f}", "{:.2f} €", "({:,.2f})", "{:.2f} EUR", "R$ {:,.2f}"])
def test_amounts_written_as_text_are_numbers_in_every_source(tmp_path, form):
    amounts = np.random.default_rng(0).lognormal(6, 1, ROWS).round()
    before, after = frames("price", map(form.format, amounts), map(form.format, amounts * 100))
    found = compare(before, after)
    assert found.status == "critical"
    assert abs(select(found.to_frame(), metric="mean").value.item()) == pytest.approx(amounts.mean() * 100)

    before.assign(other=amounts + 0.5).to_csv(tmp_path / "before.csv", index=False)
    assert compare(tmp_path / "before.csv", before.assign(other=amounts + 0.5)).status == "ok"


@pytest.mark.parametrize("written", ["${:,.2f}".format, lambda seconds: str(pd.Timedelta(seconds=int(seconds)))])
def test_amounts_and_durations_are_measured_among_many_placeholders(saved, written):
    amounts = np.random.default_rng(0).lognormal(6, 1, ROWS).round()
    before, after = (np.where(np.arange(ROWS) % 2, list(map(written, amounts * factor)), "?") for factor in (1, 100))
    assert jsd(compare(*saved(*frames("price", before, after))), "price") > 0.3


def test_a_tenth_version_may_take_the_place_of_the_first(saved):
    before, after = (np.repeat([first, "1.2", "1.9"], [1200, 400, 400]) for first in ("1.1", "1.10"))
    assert compare(*saved(*frames("app_version", before, after))).status == "critical"


def test_the_first_and_the_tenth_version_are_two_values(saved):
    before = np.repeat(["1.1", "1.10", "1.9"], [200, 1400, 400])
    after = np.repeat(["1.1", "1.10", "1.9"], [1400, 200, 400])
    assert compare(*saved(*frames("app", before, before))).status == "ok"
    assert compare(*saved(*frames("app", before, after))).drifted == ["app"]


@pytest.mark.parametrize("written", [lambda times: times.time, lambda times: times.strftime("%I:%M:%S %p")])
def test_a_time_of_day_is_its_seconds_since_midnight(saved, written):
    seconds = np.random.default_rng(0).integers(0, 14 * 3600, ROWS)
    before, after = (written(pd.to_datetime(seconds + shift, unit="s")) for shift in (0, 8 * 3600))
    found = compare(*saved(*frames("opened", before, after)))
    assert found.status == "critical"
    assert select(found.to_frame(), metric="mean").value.item() == pytest.approx(seconds.mean() + 8 * 3600)


def test_a_long_tail_whose_values_are_all_replaced_is_critical():
    random = np.random.default_rng(0)
    before, same, replaced = (
        pd.DataFrame({"product": [f"{prefix}{number}" for number in random.integers(0, 30_000, 20_000)]})
        for prefix in ("SKU-", "SKU-", "item_")
    )
    assert (compare(before, same).status, compare(before, replaced).status) == ("ok", "critical")
