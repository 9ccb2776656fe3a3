"""What an on-call service has open, and whom it has notified, after each message."""

import logging
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import requests
from apprise.manager_plugins import NotificationManager

from drift_lib import DriftError, UserError
from drift_lib.config.notify import Channel
from drift_lib.delivery import alerts, channels, on_call
from drift_lib.facts.incident import MessageFacts
from drift_lib.facts.statements import Text
from drift_lib.warehouse import outbox
from tests.incidents.on_call_services import TOKEN, URLS, OnCall
from tests.incidents.timeline import INPUTS, Timeline, blank, plus

ALL = [name for name in URLS if find_spec(f"apprise.plugins.{name}")]  # Apprise 1 has fewer
KEYLESS = [name for name in ALL if name in ("betterstack", "xmatters")]
KEYED = [name for name in ALL if name not in KEYLESS]


@pytest.fixture
def service(monkeypatch):
    found = OnCall()
    monkeypatch.setattr(requests.Session, "send", lambda _, request, **options: found.send(request, **options))
    monkeypatch.setattr(alerts, "SETTLE_SECONDS", 0)
    return found


def message(event, key="first", escalations=0):
    title = f"The incident is {event}"
    facts = MessageFacts(Text(title), [])
    return outbox.Message("pager", event, key, title, "Details", facts, escalations=escalations)


def send(name, *about, **named):
    """With a new sender, as a new run has, so that nothing is remembered."""
    channels.sender(Channel(url=URLS[name]), None)(message(*about, **named))


@pytest.mark.parametrize("name", KEYED)
def test_each_page_notifies_once_and_a_resolve_closes_only_its_own_alerts(service, name):
    timeline = [  # the event, its incident and its escalations; then the pages so far and the open alerts
        (("opened", "first", 0), 1, 1),
        (("opened", "second", 0), 2, 2),
        (("escalated", "first", 1), 3, 3),
        (("escalated", "first", 2), 4, 4),
        (("resolved", "first", 2), 4, 1),
        (("resolved", "second", 0), 4, 0),
    ]
    for about, notified, still_open in timeline:
        send(name, *about)
        send(name, *about)  # as after a crash
        assert (len(service.notified), len(service.open)) == (notified, still_open), about


@pytest.mark.parametrize("name", KEYED)
def test_a_test_message_notifies_and_leaves_nothing_open(service, name):
    send(name, "test")
    assert (len(service.notified), service.open) == (1, {})


@pytest.mark.parametrize("name", ALL)
def test_a_warning_opens_nothing_and_is_noted_or_logged(service, name, caplog):
    send(name, "warning")
    assert (service.notified, service.open) == ([], {})
    is_noted = name in ("pagerduty", "splunk")
    assert len(service.notes) == is_noted
    assert ("so it is left out" in caplog.text) != is_noted


@pytest.mark.parametrize("name", KEYLESS)
def test_a_resolve_pages_nobody_where_alerts_have_no_key(service, name, caplog):
    for event in ("opened", "escalated", "resolved"):
        send(name, event)
    assert len(service.notified) == 2
    assert "cannot close an alert" in caplog.text


@pytest.mark.parametrize("name", KEYED)
def test_no_failure_passes_for_success_or_shows_the_address(service, name, caplog):
    caplog.set_level(logging.DEBUG)
    service.status = 503
    for event in ("opened", "escalated", "resolved", "test"):
        with pytest.raises(DriftError, match="it answered 503") as raised:
            send(name, event)
        assert "s3cret" not in str(raised.value) + caplog.text


def test_opsgenie_notifies_every_responder(service):
    send("opsgenie", "opened")
    assert [each["username"] for each in service.notified[0]["responders"]] == ["ann", "bob"]


def test_pages_notify_in_whatever_order_the_service_takes_them(service):
    service.is_slow = True
    send("pagerduty", "opened")
    send("pagerduty", "escalated", escalations=1)
    service.queue.reverse()
    service.work()
    assert len(service.notified) == len(service.open) == 2


def test_a_close_gives_its_alert_time_to_open(service, monkeypatch):
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        service.work()

    monkeypatch.setattr(alerts, "time", SimpleNamespace(monotonic=lambda: 100.0, sleep=sleep))
    monkeypatch.setattr(alerts, "SETTLE_SECONDS", 5)
    service.is_slow = True
    send("pagerduty", "test")
    service.queue.reverse()
    service.work()
    send("pagerduty", "resolved")
    assert (waits, service.open) == ([5, 0], {})


def test_an_incident_escalates_through_a_crash_and_ends_with_nothing_open(tmp_path, service, monkeypatch):
    shop = Timeline(tmp_path, **INPUTS, notify=[{"url": URLS["pagerduty"]}, {"url": "file:pages.txt"}])
    shop.days(3, plus("age", 8))
    assert len(service.notified) == 1
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(outbox, "update", lambda *_, **__: 1 / 0)
        shop.run(plus("age", 8), blank("age"))

    service.status = 503  # until the resolve is queued behind the escalation
    for _ in range(3):
        with pytest.raises(DriftError, match="503"):
            shop.run()
    service.status = None
    shop.again()

    key = shop.record().incident.key
    assert [page["dedup_key"] for page in service.notified] == [key, f"{key}-1"]
    assert service.open == {}
    assert {each.key for each in shop.record().messages} == {key}


def test_check_names_the_channels_that_cannot_take_the_warnings_they_ask_for(tmp_path, service):
    urls = {"quiet": URLS["pagerduty"], "ruleset": f"pagerduty://R{TOKEN}@key", "loud": URLS["opsgenie"]}
    notify = [{"name": name, "url": url, "severity": "warning"} for name, url in urls.items()]
    policy = Timeline(tmp_path, **INPUTS, notify=notify).monitor.job().policy()
    problems = channels.check(policy, send=True)
    assert [problem.split()[2] for problem in problems] == ["ruleset", "loud"]
    assert (len(service.notified), service.open) == (3, {})


def test_a_service_that_drops_messages_when_nobody_watches_is_refused():
    with pytest.raises(UserError, match="nobody is watching"):
        channels.sender(Channel(url="emby://me:s3cret@127.0.0.1"), None)


def test_every_service_of_apprise_with_an_action_or_a_key_has_been_looked_at():
    """A new release of Apprise may add an on-call service, which then needs its row in `on_call`."""
    harmless = {"NotifyBark", "NotifyWirePusher"}  # their `action` is what a tap on the message does
    with_actions = {
        plugin.__name__
        for plugin in NotificationManager().plugins()
        if {"action", "dedup"} & plugin.template_args.keys()
    }
    assert with_actions - harmless <= on_call._SERVICES.keys()
