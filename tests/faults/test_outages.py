"""The warehouse, the disk, the source or a channel fails. The run says so plainly, and a rerun mends it."""

import pytest

from drift_lib import DriftError
from drift_lib.warehouse import verdicts
from tests.faults.conftest import DAYS, LAST, make_site
from tests.worlds import day

# A limit on the size of files fails a write as a full disk does, and needs no mount.
LIMIT_FILE_SIZE = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))
"""


def test_postgres_restarts_in_the_middle_of_a_transaction(
    tmp_path, postgres_server, postgres_url, monkeypatch, assert_undisturbed
):
    site, insert_many = make_site(tmp_path, postgres_url), verdicts.insert_many

    def restart_once(*arguments):
        monkeypatch.setattr(verdicts, "insert_many", insert_many)
        insert_many(*arguments)
        postgres_server.restart()

    monkeypatch.setattr(verdicts, "insert_many", restart_once)
    watching = site.monitor
    with pytest.raises(DriftError, match=r"The warehouse at .* failed"):
        watching.backfill()
    assert watching.view().empty
    watching.backfill()
    assert_undisturbed(site)


@pytest.mark.parametrize("kilobytes", [40, 200, 280])
def test_the_disk_fills_up(tmp_path, kilobytes, assert_undisturbed):
    site = make_site(tmp_path)
    status, output, _ = site.finish("backfill", prelude=LIMIT_FILE_SIZE.format(kilobytes * 1024))
    assert status == 1 and "The warehouse at" in output and "Traceback" not in output
    site.monitor.backfill()
    assert_undisturbed(site)


def test_a_truncated_source_is_an_error_and_costs_no_earlier_result(site, assert_undisturbed):
    site.monitor.backfill(day(0), day(DAYS - 2))
    file = site.folder / "rows.parquet"
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    for window in (day(3), LAST):
        with pytest.raises(DriftError, match=r"rows\.parquet"):
            site.monitor.run(window)
    statuses = site.monitor.view("window_status").status
    assert (statuses[3], statuses.iloc[-1]) == ("ok", "error")
    file.write_bytes(whole)
    site.monitor.run(LAST)
    assert_undisturbed(site)


@pytest.mark.parametrize("reply", ["hang", 429, 500])
def test_a_channel_fails_and_gets_its_page_once_it_is_back(tmp_path, webhook, reply, assert_undisturbed):
    site = make_site(tmp_path, port=webhook.port)
    site.monitor.backfill(day(0), day(DAYS - 2))
    webhook.replies = [reply]
    with pytest.raises(DriftError):
        site.monitor.run(LAST)
    assert not webhook.taken
    for _ in range(2):
        site.monitor.run(LAST)
    assert len(webhook.taken) == 1
    assert_undisturbed(site)
