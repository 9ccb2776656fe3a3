import email
import email.policy
import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
import requests
from aiosmtpd.controller import Controller

from drift_lib import DriftError, Monitor, UserError
from drift_lib.config.notify import Channel, Hours
from drift_lib.delivery import calls, channels, text
from drift_lib.facts.incident import MessageFacts
from drift_lib.facts.statements import Text
from drift_lib.incidents import routing
from drift_lib.pipeline import notifying
from drift_lib.warehouse import outbox
from tests.incidents.timeline import INPUTS, Timeline, blank, plus, times

CENTS = times("amount", 100)
SLACK = "slack://T0AAAAAAA/B0BBBBBBB/s3cretTokenAAAAAAAAAAAAA"
ODD = "<!channel> <b>x</b>\nBcc: a@b.example"


@pytest.fixture
def shop(tmp_path):
    return Timeline(tmp_path, **INPUTS)


@pytest.fixture
def mailbox():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    found = Mailbox()
    found.url = f"mailto://127.0.0.1:{port}?from=drift@example.com&to=oncall@example.com&smtp=127.0.0.1"
    controller = Controller(found, hostname="127.0.0.1", port=port, server_hostname="localhost")
    controller.start()
    yield found
    controller.stop()


def at(server, path):
    return [payload for place, payload in server.received if place.startswith(path)]


def test_four_services_get_the_page_and_the_resolve_and_names_stay_text(shop, server, mailbox, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    for path in (shop.folder / "rows").iterdir():
        pd.read_parquet(path).assign(**{ODD: 1.0}).to_parquet(path)
    monkeypatch.setenv("SLACK_URL", SLACK)
    urls = ["${SLACK_URL}", "pagerduty://s3cretRouting@s3cretKey", f"json://{server.host}/s3cret", mailbox.url]
    shop.edit(notify=[{"url": url} for url in urls], features=["amount", ODD])
    shop.run()
    shop.days(3, lambda rows: rows.assign(**{ODD: 1.0}))

    page, _ = (each["attachments"][0] for each in at(server, "/services"))
    assert "&lt;!channel&gt;" in page["text"]
    assert "<" not in page["text"] + page["title"]
    trigger, resolve = at(server, "/v2/enqueue")
    assert (trigger["event_action"], resolve["event_action"]) == ("trigger", "resolve")
    assert trigger["dedup_key"] == resolve["dedup_key"] == shop.monitor.incidents()[0].key
    assert trigger["payload"]["severity"] == "critical"
    hooks = at(server, "/s3cret")
    assert [(each["event"], each["incident"]) for each in hooks] == [("opened", 1), ("resolved", 1)]
    assert "<!channel> <b>x</b>" in hooks[0]["message"]
    assert len(mailbox) == 2
    assert "<!channel> <b>x</b> Bcc: a@b.example" in mailbox[0]["Subject"]
    assert (mailbox[0]["Bcc"], mailbox[0].get_content_type()) == (None, "text/plain")
    assert "s3cret" not in caplog.text
    assert not any(b"s3cret" in path.read_bytes() for path in shop.folder.glob("warehouse.db*"))


@pytest.mark.parametrize("status", [429, 500])
def test_a_channel_that_is_down_gets_its_messages_later_and_in_order(shop, server, status):
    shop.edit(notify=[{"url": f"json://{server.host}/s3cret"}, {"url": "file:pages.txt"}])
    shop.edit(heartbeat=f"http://{server.host}/beat")
    server.refusals["/s3cret"] = status
    for changes in ([CENTS], [], [], []):
        with pytest.raises(DriftError, match=f"The channel json failed: it answered {status}") as raised:
            shop.run(*changes)
        assert "s3cret" not in str(raised.value)
    assert (len(shop.sent()), server.received) == (2, [])
    server.refusals.clear()
    assert shop.again() + shop.again() == []
    assert [each["event"] for each in at(server, "/s3cret")] == ["opened", "resolved"]
    assert len(at(server, "/beat")) == 2


def test_a_message_that_is_refused_holds_up_no_later_page(shop, server, monkeypatch):
    notify = text.notify

    def refusing_the_first_incident(service, message):
        server.refusals["/hook"] = 400 if message.incident_id == 1 else 200
        return notify(service, message)

    monkeypatch.setattr(text, "notify", refusing_the_first_incident)
    shop.edit(notify=[{"url": f"json://{server.host}/hook"}])
    for changes in ([CENTS], [CENTS], [CENTS], [CENTS, blank("age")]):
        with pytest.raises(DriftError, match="it answered 400"):
            shop.run(*changes)
    shop.again()
    assert [(each["event"], each["incident"]) for each in at(server, "/hook")] == [("opened", 2)]
    assert [each.state for each in shop.record().messages] == ["refused"]


def test_a_channel_that_hangs_holds_up_no_other(shop, server, monkeypatch):
    shop.edit(notify=[{"url": f"json://{server.host}/hang?rto=60"}, {"url": "file:pages.txt"}])
    channels.check(shop.monitor.job().policy(), send=False)  # Apprise loads its plugins
    monkeypatch.setattr(calls, "PATIENCE", 1.0)
    with pytest.raises(DriftError, match="did not answer"):
        shop.run(CENTS)
    assert len(shop.sent()) == 1
    assert [each.state for each in shop.record().messages] == ["queued", "sent"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_senders_at_the_same_time_send_once(tmp_path, server, request, monkeypatch, database):
    if database == "postgres":
        monkeypatch.setenv("DRIFT_WAREHOUSE_URL", request.getfixturevalue("postgres_url"))
    shop = Timeline(tmp_path, **INPUTS, notify=[{"url": f"json://{server.host}/hook"}])
    server.refusals["/hook"] = 500
    with pytest.raises(DriftError):
        shop.run(CENTS)
    server.refusals.clear()
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: Monitor(shop.file).deliver(), range(4))) == 1
    assert len(server.received) == 1


def test_a_crash_after_sending_repeats_the_message_under_its_key(shop, server, monkeypatch):
    shop.edit(notify=[{"url": f"json://{server.host}/hook"}])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(outbox, "update", lambda *_, **__: 1 / 0)
        shop.run(CENTS)
    shop.again()
    first, second = at(server, "/hook")
    assert first == second


def test_a_mended_address_gets_what_was_queued(shop, monkeypatch):
    shop.edit(notify=[{"url": "${PAGES}"}])
    with pytest.raises(DriftError, match="PAGES is not set"):
        shop.run(CENTS)
    monkeypatch.setenv("PAGES", "file:pages.txt")
    assert len(shop.again()) == 1


def test_hours_hold_minor_drift_and_nothing_else(shop, monkeypatch):
    def clock(moment):
        for module in (routing, outbox, notifying):
            monkeypatch.setattr(module, "now", lambda: int(datetime.fromisoformat(moment).timestamp()))

    shop.edit(notify=[{"url": "file:pages.txt", "hours": "Mon-Fri 09:00-17:00"}], important=["height"])
    clock("2025-06-07T02:00Z")  # a Saturday
    assert shop.days(3, plus("age", 8)) == []
    assert notifying.held_until(shop.monitor.job()) == datetime.fromisoformat("2025-06-09T09:00Z").timestamp()
    assert len(shop.days(3, plus("age", 8), plus("height", 8))) == 1
    assert len(shop.run(plus("age", 8), plus("height", 8), blank("amount"))) == 1
    clock("2025-06-09T09:00Z")
    assert shop.monitor.deliver() == 1
    assert "Covariate drift: age" in shop.sent()[0]


@pytest.mark.parametrize(
    ("hours", "moment", "expected"),
    [
        ("Mon-Fri 09:00-17:00", "2025-03-28T16:59", "2025-03-28T16:59+01:00"),
        ("Mon-Fri 09:00-17:00", "2025-03-28T17:00", "2025-03-31T09:00+02:00"),  # over the change to summer time
        ("Fri 22:00-06:00", "2025-03-29T05:00", "2025-03-29T05:00+01:00"),
        ("Sat-Mon, Wed 9:00-24:00", "2025-04-01T12:00", "2025-04-02T09:00+02:00"),
    ],
)
def test_the_next_start_of_hours(hours, moment, expected):
    start = Hours.parse(hours).next(datetime.fromisoformat(moment).replace(tzinfo=ZoneInfo("Europe/Berlin")))
    assert start.isoformat(timespec="minutes") == expected


def test_hours_that_cannot_be_read_are_refused(shop):
    with pytest.raises(UserError, match="Mon-Fri 09:00-17:00"):
        shop.edit(notify=[{"url": "file:pages.txt", "hours": "office"}])


def test_check_tries_every_channel_and_leaves_no_alert_open(shop, server, caplog):
    urls = ["pagerduty://routing@key", "nonsense://s3cret", "slack://s3cret", "file:pages.txt", "file:no/such.txt"]
    shop.edit(notify=[{"url": url} for url in urls])
    problems = channels.check(shop.monitor.job().policy(), False, str(shop.file))
    assert [problem.split()[2] for problem in problems] == ["nonsense", "slack", "file-2"]
    assert (server.received, shop.sent()) == ([], [])
    assert channels.check(shop.monitor.job().policy(), True, str(shop.file)) == problems
    assert [each["event_action"] for each in at(server, "/v2")] == ["trigger", "resolve"]
    assert "Test message" in shop.sent()[0]
    assert "s3cret" not in caplog.text + " ".join(problems)


def test_a_heartbeat_that_fails_is_logged_without_its_address(shop, server, caplog):
    shop.edit(heartbeat=f"http://{server.host}/s3cret")
    server.refusals["/s3cret"] = 500
    shop.run()
    assert "The heartbeat failed" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_service_that_takes_html_gets_names_as_text(monkeypatch):
    posted = []
    reply = SimpleNamespace(status_code=200, content=b'{"ok": true}', headers={}, text="")
    monkeypatch.setattr(requests, "post", lambda url, data, **_: posted.append(json.loads(data)) or reply)
    send = channels.sender(Channel(url="tgram://123456789:abcdefg_hijklmnop/100"), None)
    title, body = "<i>x</i>", '<a href="y">z</a>'
    send(outbox.Message("chat", "opened", "key", title, body, MessageFacts(Text(title), [Text(body)])))
    assert "&lt;i&gt;x" in posted[0]["text"] and "&lt;a href" in posted[0]["text"]
