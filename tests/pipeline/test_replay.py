import json

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from drift_lib import Monitor
from drift_lib.cli import app
from drift_lib.warehouse import outbox
from tests.worlds import LABELS, MODEL, day, during, monitor, payments, settings

DAYS = 26


def eventful():
    """A harmless step, a change of unit, an empty day, and then concept drift."""
    rows = payments(DAYS, rows=400, scored=True)
    rows.loc[during(rows, 1, DAYS) & (rows.id % 3 == 0), "merchant"] = "games"
    rows.loc[during(rows, 9, 10), "amount"] *= 100
    rows["fraud"] = rows.fraud.mask(during(rows, 20, DAYS), rows.fraud.shift(1))
    return rows[~during(rows, 15)]


def corrected(rows):
    """Each tenth label comes wrong at first."""
    labels = rows[["id", "fraud", "labeled_at"]]
    first = labels[::10].assign(fraud=1 - labels.fraud, labeled_at=rows.ts)
    return pd.concat([first, labels])


@pytest.mark.parametrize("labels_of", [lambda rows: None, pytest.param(corrected, marks=pytest.mark.long)])
def test_a_replay_equals_daily_runs(tmp_path, labels_of):
    rows = eventful()
    notify = [{"url": f"file:{tmp_path / 'sent.txt'}", "severity": "warning"}]
    features = ["amount", "age", "merchant"]
    watching = monitor(rows, None, labels_of(rows), features=features, model=MODEL, labels=LABELS, notify=notify)
    played = watching.replay()
    assert not list(tmp_path.iterdir())

    statuses = {}
    for number in range(DAYS):
        statuses |= watching.run(day(number), as_of=day(number)).statuses
    with watching.job().warehouse.reading() as connection:
        sent = outbox.messages(connection)
    label = watching.config.calendar.label
    assert played.statuses == statuses
    assert [(each.window, each.event, each.incident, each.title, each.text) for each in played.messages] == [
        (label(each.window_start), each.event, each.incident_id, each.title, each.body) for each in sent
    ]
    faults = [page for page in played.pages if (page.kind, page.event) == ("pipeline_fault", "opened")]
    assert [page.window for page in faults] == [str(day(9)), str(day(15))]
    assert "concept_drift" in {page.kind for page in played.pages}


def replay(tmp_path, rows, *options):
    rows.to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(settings(source={"path": "rows.parquet"})))
    done = CliRunner().invoke(app, ["replay", str(tmp_path / "shop.yaml"), *options])
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_json_has_each_message_and_each_window(tmp_path):
    rows = payments(8)
    played = json.loads(replay(tmp_path, rows[~during(rows, 2)], "--json", "--from", str(day(1)), "--to", str(day(6))))
    assert [each["window"] for each in played["windows"]] == [str(day(number)) for number in range(1, 7)]
    assert [(each["window"], each["event"], each["incident"], each["kind"]) for each in played["messages"]] == [
        (str(day(2)), "opened", 1, "pipeline_fault"),
        (str(day(5)), "resolved", 1, "pipeline_fault"),
    ]


def test_a_noisy_replay_says_which_edit_would_quiet_it(tmp_path):
    rows = payments(40, rows=300)
    rows.loc[np.any([during(rows, number, number + 1) for number in (3, 14, 25, 36)], axis=0), "age"] += 9
    output = replay(tmp_path, rows)
    assert output.count("PAGE") == 4 and "You would have had 4 pages." in output
    edit = yaml.safe_load(output.partition("4 incidents were about age. Set `")[2].partition("`")[0])
    assert not Monitor(settings(**edit), data=rows).replay().pages
