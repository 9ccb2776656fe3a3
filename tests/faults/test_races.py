"""Processes that run at once leave one right result and one page."""

import pytest

from tests.faults.conftest import DAYS, LAST
from tests.worlds import day

RUN, BACKFILL = ("run", "--window", LAST), ("backfill",)


def together(site, *commands):
    processes = [site.start(*arguments) for arguments in commands]
    statuses, outputs = zip(*(process.finish() for process in processes), strict=True)
    assert set(statuses) == {0}, outputs


@pytest.mark.parametrize("other", [RUN, BACKFILL], ids=["run", "backfill"])
def test_a_run_beside_another(site, webhook, other, assert_undisturbed):
    site.monitor.backfill(day(0), day(DAYS - 2))
    together(site, RUN, other)
    assert len(webhook.taken) == 1
    assert_undisturbed(site)
    assert site.monitor.view("verdict_changes").empty


def test_first_starts_migrate_and_fit_once(site, assert_undisturbed):
    together(site, BACKFILL, BACKFILL, BACKFILL)
    assert_undisturbed(site)
    assert site.monitor.view("actions").action.tolist().count("fit") == 1
