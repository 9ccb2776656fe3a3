import html
import re

import pytest
import yaml
from typer.testing import CliRunner

from drift_lib.cli import app
from drift_lib.dashboard.report import write
from drift_lib.errors import UserError
from drift_lib.warehouse import Warehouse
from tests import worlds
from tests.dashboard import shop


def test_the_review_has_the_reference_the_settings_and_what_was_done(own_url, tmp_path):
    watching = shop.monitor(own_url, owner="risk")
    watching.ack(1, by="on-call", why="The loader is being mended")
    watching.run(worlds.day(shop.DAYS - 1))
    page = write(Warehouse(own_url), "shop", tmp_path / "report.html").read_text()
    review = html.unescape(page[page.index('id="review"') :])
    for part in (
        f"2025-01-06 to {worlds.day(-1)}",
        "changed owner",
        "on-call",
        "The loader is being mended",
        shop.COLUMN,
    ):
        assert part in review
    assert "Champion v1 and challenger v2" in page
    assert shop.SECRET not in page


def test_it_needs_nothing_outside_itself(shop_url, tmp_path):
    page = write(Warehouse(shop_url), "shop", tmp_path / "report.html").read_text()
    targets = set(re.findall(r'<[^>]* (?:href|src|action)="([^"]*)"', page)) - {"data:,"}
    assert len(targets) > 5
    assert targets <= {f"#{name}" for name in re.findall(r' id="([^"]*)"', page)}


def test_the_command_keeps_to_its_dates(own_url, tmp_path):
    file, out = tmp_path / "shop.yaml", tmp_path / "q1.html"
    file.write_text(yaml.safe_dump(worlds.settings(source={"path": "gone"})))
    dates = ["--from", str(worlds.day(6)), "--to", str(worlds.day(8))]
    assert CliRunner().invoke(app, ["report", str(file), "--out", str(out), *dates]).exit_code == 0
    page = out.read_text()
    assert f"3 days, {worlds.day(6)} to {worlds.day(8)}" in page
    assert "alert(2)" not in page
    assert 'id="incident-' not in page


@pytest.mark.parametrize(
    ("name", "out", "first", "says"),
    [
        ("other", "a.html", None, "no history of other"),
        ("shop", "a.html", "2030-01-01", "no window in that range"),
        ("shop", "shop.yaml", None, "must end in .html"),
    ],
)
def test_mistakes_write_nothing(shop_url, tmp_path, name, out, first, says):
    with pytest.raises(UserError, match=says):
        write(Warehouse(shop_url), name, tmp_path / out, first)
    assert not (tmp_path / out).exists()
