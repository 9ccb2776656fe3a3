"""The upgrade takes out the values that release 0.1.0 kept, and that this one would not."""

import lzma
import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from drift_lib.dashboard.app import create
from drift_lib.warehouse import Warehouse
from tests.settings.leaks import personal_values, stored
from tests.warehouse.formats.personal import DUMP, NEXT_DAY, STORED_DAYS, watch

OLD_ERRORS = [
    """The source's database cannot be read: invalid input for integer: "hushed". Check the address and the table.""",
    "The source's database cannot be read now: Conversion Error: Could not convert hushed to INT32.",
    "a.json is cut short, damaged or not jsonl (no number: hushed). Export it again, or name its `format`.",
    "In a.csv, '731,400' in the column 'income' could have a decimal mark or a thousands separator.",
    "rows/contact=hushed%40example.com/a.csv is empty. Export it again.",
]


def released(tmp_path, *statements):
    """Each statement is SQL with its parameters, and is run before the upgrade."""
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(lzma.decompress(DUMP.read_bytes()).decode())
        for sql, *parameters in statements:
            db.execute(sql, parameters)
        db.commit()
    return f"sqlite:///{tmp_path / 'old.db'}"


def divergences(watching):
    found = watching.view().query("metric == 'js_divergence' and baseline == 'reference'")
    return found[found.window_start == NEXT_DAY].groupby("subject").value.apply(sorted).to_dict()


def test_personal_values_and_rare_categories_go_and_the_findings_carry_on(tmp_path):
    url = released(tmp_path)
    assert personal_values(stored(url))
    Warehouse(url)
    assert not personal_values(stored(url))
    assert "kiosk-" not in str(stored(url))

    upgraded = watch(url)
    upgraded.backfill(NEXT_DAY, NEXT_DAY)
    fresh = watch(f"sqlite:///{tmp_path / 'new.db'}")
    fresh.backfill(STORED_DAYS[0], NEXT_DAY)
    expected = divergences(fresh)
    assert len(expected) == 5
    assert divergences(upgraded) == {subject: pytest.approx(values) for subject, values in expected.items()}
    assert len(upgraded.view("pages")) == len(fresh.view("pages"))
    assert upgraded.view().segment.nunique() == 2
    assert not personal_values(stored(url))


def test_stored_errors_lose_the_cells_that_they_quote(tmp_path):
    lines = "\n".join(OLD_ERRORS)
    url = released(
        tmp_path,
        ("UPDATE drift_layers SET error = ?", lines),
        ("UPDATE drift_results SET status = 'error', detail = json_object('note', ?) WHERE series_id = 1", lines),
        ("UPDATE drift_incidents SET diagnosis = json_set(diagnosis, '$.changes[0]', ?)", OLD_ERRORS[0]),
        ("UPDATE drift_outbox SET body = ?", lines),
    )
    Warehouse(url)
    texts = stored(url)
    assert [name for name, text in texts.items() if "hushed" in text or "731,400" in text] == []
    assert "invalid input for integer (withheld). Check the address" in texts["drift_layers.error"]


def test_the_dashboard_shows_nothing_of_a_monitor_whose_redact_has_a_misspelt_name(tmp_path):
    misspelt = ("UPDATE drift_monitors SET settings = json_set(settings, '$.redact', json_array(?))", "merchnat")
    warehouse = Warehouse(released(tmp_path, misspelt))
    client = TestClient(create(lambda: warehouse))
    pages = ["", "/feature?name=merchant", "/review", "/findings.csv"]
    for path in ["/incidents/1", *(f"/monitors/people{page}" for page in pages)]:
        assert "Mend the name" in client.get(path).text
    home = client.get("/").text
    assert "people" in home and "shop-" not in home
