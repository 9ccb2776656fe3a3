"""A year of a model's life, day by day. The only pages are those for the planted faults."""

import numpy as np
import pandas as pd
import pytest

from drift_lib import Monitor
from tests.pipeline.test_lifecycle import second_version, staged_file
from tests.worlds import MODEL, day, during, payments, settings

pytestmark = pytest.mark.long

CANARY, ROLLBACK, SALE, SALE_FAULT, HALF_LOAD, RETRAINED, LATE_FAULT = 40, 55, 120, 123, 200, 260, 330


def test_a_year(tmp_path):
    rows = payments(365, rows=500, seed=4, scored=True).drop(columns="labeled_at")
    stages = [
        (CANARY, CANARY + 6, 10),
        (CANARY + 7, ROLLBACK - 1, 50),
        (RETRAINED, RETRAINED + 6, 25),
        (RETRAINED + 7, 364, 100),
    ]
    share = np.select([during(rows, first, last) for first, last, _ in stages], [percent for *_, percent in stages], 0)
    rows = second_version(rows, rows.id % 100 < share)
    sale = during(rows, SALE, SALE + 6)
    rows = pd.concat([rows, rows[sale].assign(id=lambda r: -r.id, ts=lambda r: r.ts.dt.floor("D"))], ignore_index=True)
    rows.loc[during(rows, SALE, SALE + 6), "amount"] *= 0.5
    rows.loc[during(rows, SALE_FAULT, SALE_FAULT + 1) & (rows.id % 3 == 0), "amount"] = np.nan
    rows.loc[during(rows, LATE_FAULT, LATE_FAULT + 3), "tenure"] *= 12
    days = dict(list(rows.groupby(rows.ts.dt.date)))

    def load(date, frame):
        (tmp_path / "rows" / f"dt={date}").mkdir(parents=True, exist_ok=True)
        frame.to_parquet(tmp_path / "rows" / f"dt={date}" / "part.parquet", index=False)

    for number in range(-42, 0):
        load(day(number), days[day(number)])
    keys = settings(source={"path": str(tmp_path / "rows")}, lookback=1, labels={"column": "fraud"})
    keys |= {"features": ["amount", "age", "merchant", "tenure"], "model": MODEL | {"version": "model_version"}}
    keys["events"] = [{"name": "sale", "from": day(SALE), "to": day(SALE + 6), "subjects": ["amount", "row_count"]}]
    watching = Monitor(keys | {"notify": [{"url": f"file://{tmp_path / 'pages.txt'}"}]})
    watching.fit()

    # Around each event every day is a live run. The calm stretches between are backfilled, which judges alike.
    moments = (CANARY, ROLLBACK, SALE, SALE + 6, HALF_LOAD, RETRAINED, RETRAINED + 7, LATE_FAULT, LATE_FAULT + 4)
    live, done = sorted({moment + after for moment in moments for after in range(-1, 5)} | {364}), -1
    for number in live:
        for each in range(done + 1, number + 1):
            load(day(each), days[day(each)][:: 2 if each == HALF_LOAD else 1])
        if number == HALF_LOAD + 1:
            load(day(HALF_LOAD), days[day(HALF_LOAD)])
        if number in (CANARY - 1, RETRAINED - 1):
            watching.fit(staged_file(tmp_path), "v2")
        if number > done + 1:
            watching.backfill(day(done + 1), day(number - 1))
        watching.run(day(number))
        done = number

    pages = watching.view("pages")
    found = {
        ((start.date() - day(0)).days, subject)
        for start, subject in zip(pages.window_start, pages.subject, strict=True)
    }
    assert found - {(LATE_FAULT, "all"), (LATE_FAULT + 1, "all")} == {(SALE_FAULT, "amount"), (LATE_FAULT, "tenure")}
    incidents = watching.view("incidents")
    assert len(incidents) == 2 and incidents.resolved_at.notna().all()
    corrected = watching.view("verdict_changes").query("subject == 'row_count'")
    assert corrected[["old_status", "new_status"]].to_numpy().tolist() == [["warning", "ok"]]
    assert len(watching.view("window_status")) == 365
