import os
import re
import subprocess
import sys

import pytest

from drift_lib.dashboard.report import write
from drift_lib.warehouse import Warehouse
from tests.dashboard import shop


@pytest.fixture(scope="module")
def served(shop_url):
    command = [sys.executable, "-c", "from drift_lib.cli import main; main()", "serve", "--port", "0"]
    environment = os.environ | {"DRIFT_WAREHOUSE_URL": shop_url, "DRIFT_DASHBOARD_PASSWORD": ""}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.terminate()


def watched(context, own):
    """A page, and all that went wrong in it: a script that ran or was blocked, or a request to somewhere else."""
    page, faults = context.new_page(), []
    for event in ("console", "pageerror"):
        page.on(event, lambda each: faults.append(str(each)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    return page, faults


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(("width", "scheme", "paper"), [(1280, "light", 245), (375, "dark", 16)])
def test_from_all_monitors_to_the_bin_that_broke(browser, served, width, scheme, paper):
    page, faults = watched(browser.new_context(viewport={"width": width, "height": 800}, color_scheme=scheme), served)
    page.goto(served)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor").startswith(f"rgb({paper},")
    for link in ("h2 a", "#features a.far", "header a[href*=monitors]", "text=Model review", "a[href*=incidents]"):
        assert fits(page), page.url
        page.locator(link).first.click()
        page.wait_for_load_state()
        if link.endswith("far"):
            assert page.locator("table.bins tr", has_text="(unseen)").is_visible()
    assert fits(page)
    assert shop.COLUMN in page.inner_text("main")
    assert faults == []


def test_the_button_copies_its_command(browser, served):
    page = browser.new_context(permissions=["clipboard-read"]).new_page()
    page.goto(f"{served}incidents/1")
    page.locator(".command button").last.click()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator(".command pre").last.inner_text()


def test_the_form_changes_the_windows_in_view(browser, served):
    page = browser.new_page()
    page.goto(f"{served}monitors/shop")
    page.fill("[name=from]", "2025-02-25")
    page.click("text=Show")
    page.wait_for_url("**from=2025-02-25*")
    assert page.locator("#features .cells").first.locator("i").count() == 4


def test_the_report_opens_as_a_file(browser, shop_url, tmp_path):
    address = write(Warehouse(shop_url), "shop", tmp_path / "report.html").as_uri()
    page, faults = watched(browser.new_context(offline=True, viewport={"width": 375, "height": 800}), address)
    page.goto(address)
    assert shop.VALUE in page.inner_text("main")
    assert page.locator("figure svg path.line").count() > 10
    assert fits(page)
    assert faults == []
