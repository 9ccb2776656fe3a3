from pathlib import Path

import pytest
import sqlalchemy as sa

from drift_lib.warehouse import Warehouse
from tests import worlds

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "sql" / "queries").glob("*.sql"))


@pytest.fixture(params=["sqlite", "postgresql"])
def answers(request, tmp_path):
    """Each query's rows, on a history in which the amounts of one country break on the second Monday."""
    url = f"sqlite:///{tmp_path / 'w.db'}" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    rows = worlds.payments(9, scored=True)
    rows.loc[worlds.during(rows, 7, 8) & (rows.country == "NA"), "amount"] *= 20
    layers = ["univariate", "performance"]
    watching = worlds.monitor(rows, url, model=worlds.MODEL, labels=worlds.LABELS, segments="country", layers=layers)
    watching.backfill(worlds.day(0), worlds.day(7), as_of=worlds.day(7))
    watching.run(worlds.day(8), as_of=worlds.day(8))
    watching.ack(1, by="on-call")
    with Warehouse(url).reading() as connection:
        return {
            file.name.split(".")[0]: connection.execute(sa.text(file.read_text())).all()
            for file in FILES
            if file.suffixes in ([".sql"], [f".{request.param}", ".sql"])
        }


def test_each_query_answers_its_question(answers):
    top = answers.pop("most_drifting_features")[0]
    assert (top.month, top.feature, top.windows_raised) == ("2025-02", "amount", 2)
    weeks = [(str(row.week), row.pages > 0) for row in answers.pop("pages_per_week")]
    assert weeks == [("2025-02-17", False), ("2025-02-24", True)]
    assert {row.subject for row in answers.pop("raised_now") if row.status == "critical"} == {"amount"}
    assert [(row.month, row.windows, row.critical) for row in answers.pop("health_by_month")] == [("2025-02", 9, 2)]
    gaps = [row.gap for row in answers.pop("performance_against_estimate") if row.metric == "roc_auc"]
    assert len(gaps) == 6
    assert abs(sum(gaps) / 6) < 0.03
    assert [(row.segment, row.critical_windows) for row in answers.pop("worst_segments")] == [("country=NA", 2)]
    assert [(row.id, row.action, row.actor) for row in answers.pop("incidents_and_actions")] == [(1, "ack", "on-call")]
    assert not answers


def test_the_manual_names_every_query_view_and_column():
    manual = (ROOT / "docs" / "warehouse.md").read_text()
    inspector = sa.inspect(Warehouse().engine)
    names = [file.name for file in FILES] + inspector.get_view_names()
    names += [column["name"] for view in inspector.get_view_names() for column in inspector.get_columns(view)]
    assert [name for name in names if f"`{name}`" not in manual] == []
