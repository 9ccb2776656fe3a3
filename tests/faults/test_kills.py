"""After `kill -9` and a rerun, all is as if nothing had happened."""

import os
import random
import signal
from itertools import count

import pytest

from tests.faults.conftest import DAYS, LAST, make_site
from tests.worlds import day

pytestmark = pytest.mark.long

MOMENTS = 100 if os.environ.get("SOAK") else 5
# Each transaction that writes has two boundaries: just before its commit, and just after.
KILL_AT_BOUNDARY = """
import contextlib, itertools, os, signal
from drift_lib.warehouse import Warehouse

writing, passed = Warehouse.writing, itertools.count()
def boundary():
    if next(passed) == {}:
        os.kill(os.getpid(), signal.SIGKILL)
@contextlib.contextmanager
def watched(*arguments):
    with writing(*arguments) as connection:
        yield connection
        boundary()
    boundary()
Warehouse.writing = watched
"""


def prepared(folder, command, webhook, url=None):
    site = make_site(folder, url, webhook.port)
    webhook.taken.clear()
    if command == "run":
        site.monitor.backfill(day(0), day(DAYS - 2))
    return site, (("run", "--window", LAST) if command == "run" else ("backfill",))


def recover(site, command, webhook):
    if command == "backfill":
        site.monitor.backfill()
        assert not webhook.taken
    else:
        site.monitor.run(LAST)
        # A kill between sending and recording repeats the message, and nothing else may.
        assert len(webhook.taken) in (1, 2) and webhook.taken[0] == webhook.taken[-1]
        assert len(site.monitor.incidents()) == 1


@pytest.mark.parametrize("command", ["backfill", "run"])
def test_a_kill_at_each_boundary_of_a_transaction(tmp_path, webhook, command, assert_undisturbed):
    for boundary in count():
        site, arguments = prepared(tmp_path / str(boundary), command, webhook)
        status, output, _ = site.finish(*arguments, prelude=KILL_AT_BOUNDARY.format(boundary))
        assert status in (0, -signal.SIGKILL), output
        recover(site, command, webhook)
        assert_undisturbed(site)
        if status == 0:
            break
    assert boundary >= 10


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_kills_at_seeded_moments(tmp_path, webhook, assert_undisturbed, request, database):
    server = request.getfixturevalue("postgres_server") if database == "postgres" else None
    site, arguments = prepared(tmp_path / "timed", "backfill", webhook)
    site.finish("check", "--help")  # The first command waits for the imports, which must not be timed.
    seconds = site.finish(*arguments)[2]
    for seed in range(MOMENTS):
        command = ("backfill", "run")[seed % 2]
        if server:
            server.execute(f"CREATE DATABASE killed_{seed}")
        site, arguments = prepared(tmp_path / str(seed), command, webhook, server and server.url(f"killed_{seed}"))
        site.start(*arguments).kill_after(seconds * random.Random(seed).random())
        recover(site, command, webhook)
        assert_undisturbed(site)
