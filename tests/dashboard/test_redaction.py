"""No page shows a value of a redacted column, however and whenever it came to be redacted."""

import re
import shutil

import numpy as np
import pytest

from drift_lib.dashboard.report import write
from drift_lib.warehouse import Warehouse
from tests import worlds
from tests.dashboard.reading import findings_csv, links_in, text_of

SECRET = "classified"
SALARY = re.compile(r"(?<![\d.])987,?\d{3}")
COLUMNS = ["ward", "diagnosis", "salary"]
FAULT, DAYS = 2, 4
SETTINGS = {
    "layers": ["schema", "univariate"],
    "contract": {"diagnosis": {"values": [f"{SECRET}-a", f"{SECRET}-b"]}},
}


def rows():
    frame = worlds.payments(DAYS)
    random = np.random.default_rng(3)
    frame["ward"] = random.choice([f"{SECRET}-east", f"{SECRET}-west"], len(frame))
    frame["diagnosis"] = random.choice([f"{SECRET}-a", f"{SECRET}-b"], len(frame))
    frame["salary"] = 987_000 + random.integers(0, 999, len(frame))
    faulty = worlds.during(frame, FAULT, DAYS) & (frame.ward == f"{SECRET}-east")
    frame.loc[faulty, ["diagnosis", "salary"]] = f"{SECRET}-new", 987_001
    return frame


@pytest.fixture(scope="module")
def unredacted(tmp_path_factory):
    path = tmp_path_factory.mktemp("unredacted") / "warehouse.db"
    notify = [{"url": f"file:{path.parent / 'pages.txt'}"}]
    watching = worlds.monitor(rows(), f"sqlite:///{path}", segments=["ward"], notify=notify, **SETTINGS)
    watching.backfill(worlds.day(0), worlds.day(DAYS - 2))
    watching.run(worlds.day(DAYS - 1))
    return path


@pytest.fixture
def url(unredacted, tmp_path):
    shutil.copytree(unredacted.parent, tmp_path / "copy")
    return f"sqlite:///{tmp_path / 'copy' / unredacted.name}"


@pytest.fixture
def leaks(url, client_of, tmp_path):
    """Returns the addresses of the pages that show a value."""

    def find():
        client = client_of(url)
        addresses = {"/", "/monitors/shop", "/monitors/shop/review", "/incidents/1", "/monitors/shop/findings.csv"}
        addresses |= {f"/monitors/shop/feature?name={name}" for name in (*COLUMNS, "amount")}
        addresses |= {link for link in links_in(client.get("/incidents/1").text) if "segment=" in link}
        pages = {address: text_of(client, address) for address in addresses}
        pages["report"] = write(Warehouse(url), "shop", tmp_path / "report.html").read_text()
        return {address for address, page in pages.items() if SECRET in page or SALARY.search(page)}

    return find


def test_without_redaction_the_values_show(leaks):
    assert leaks() >= {"/monitors/shop", "/monitors/shop/review", "/incidents/1", "report"}


def test_columns_and_a_former_segment_that_are_redacted_later(url, leaks, client_of):
    worlds.monitor(rows(), url, redact=[name.title() for name in COLUMNS], **SETTINGS).apply_redaction()
    assert leaks() == set()
    client = client_of(url)
    assert "This column is redacted" in text_of(client, "/monitors/shop/feature", name="diagnosis")
    pseudonym = next(row["segment"] for row in findings_csv(client, subject="amount") if row["segment"])
    assert f"amount in {pseudonym}" in text_of(client, "/monitors/shop/feature", name="amount", segment=pseudonym)
