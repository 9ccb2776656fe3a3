"""A monitor that cannot work says so on its channels, and sends no heartbeat."""

import shutil
import socket

import pandas as pd
import pytest
import yaml

from drift_lib import DriftError, Monitor, retrying
from drift_lib.config.salvage import salvage
from drift_lib.sources import files
from tests.incidents.timeline import LABELLED, Timeline, day
from tests.schedule.mishaps import CENTS, morning_after, pages


@pytest.fixture
def pauses(monkeypatch):
    """Retries are on, and their pauses only move a clock."""
    taken = []
    monkeypatch.delenv("DRIFT_RETRY_FOR")
    monkeypatch.setattr(retrying, "sleep", taken.append)
    monkeypatch.setattr(retrying, "monotonic", lambda: sum(taken))
    return taken


@pytest.fixture
def source_down(monkeypatch):
    """A list with the number of listings that are still to fail."""
    failures = [0]
    list_files = files.list_files

    def flaky(*arguments):
        if failures[0] > 0:
            failures[0] -= 1
            raise DriftError("The store answered 503.")
        return list_files(*arguments)

    monkeypatch.setattr(files, "list_files", flaky)
    return failures


def test_a_source_that_is_down_for_a_moment_is_retried(shop, cron, source_down, pauses, server):
    shop.write(0)
    source_down[0] = 3
    assert cron(0)[0] == 0
    assert (len(pauses), server.heartbeats, server.messages) == (3, 1, [])


def test_a_source_that_is_down_warns_in_one_run_and_pages_in_the_second(shop, cron, source_down, server):
    shop.edit(notify=[shop.settings["notify"][0] | {"severity": "warning"}])
    for number in range(5):
        shop.write(number)
    cron(0)
    source_down[0] = 1000
    assert [cron(number)[0] for number in (1, 2, 3)] == [1, 1, 1]
    source_down[0] = 0
    assert cron(4)[0] == 0
    assert [message["event"] for message in server.messages] == ["warning", "opened", "resolved"]
    assert "The store answered 503." in server.messages[1]["message"]
    assert shop.monitor.view("window_status").status.tolist() == ["ok"] * 5
    assert server.heartbeats == 2


def test_a_channel_that_is_down_for_two_minutes_gets_the_page_in_the_same_run(shop, cron, pauses, server):
    shop.write(0, CENTS)
    server.failures = 11
    assert cron(0)[0] == 0
    assert 100 < sum(pauses) <= 180
    assert (len(pages(server)), server.heartbeats) == (1, 1)


def test_a_wrong_path_before_the_first_fit_pages_and_its_windows_are_made_up_for(shop, cron, server):
    shop.edit(source={"path": "rowz"}, notify=[shop.settings["notify"][0] | {"kinds": ["concept_drift"]}])
    for number in range(3):
        shop.write(number)
    assert cron(0)[0] == 2
    assert (len(pages(server)), server.heartbeats) == (1, 0)
    shop.edit(source={"path": "rows"})
    assert cron(2)[0] == 0
    assert len(shop.monitor.view("window_status")) == 3
    assert server.messages[-1]["event"] == "resolved"


@pytest.mark.parametrize(
    "slip",
    [{"features": ["amont", "age"]}, {"segments": ["shpo"]}, {"model": {"score": "scor"}}, {"contract": {"amont": {}}}],
    ids=str,
)
def test_a_misspelt_column_in_an_edit_pages_and_its_windows_are_made_up_for(shop, cron, server, slip):
    for number in range(3):
        shop.write(number, *([CENTS] if number == 1 else []))
    cron(0)
    settings = dict(shop.settings)
    shop.edit(**slip)
    status, output = cron(1)
    assert (status, "Did you mean" in output, server.heartbeats) == (2, True, 1)
    shop.edit(**dict.fromkeys(slip) | settings)
    cron(2)
    assert ["cannot run" in pages(server)[0], "amount" in pages(server)[1]] == [True, True]


def test_a_run_of_an_earlier_window_does_not_end_an_outage(shop, cron, server, source_down):
    for number in range(3):
        shop.write(number)
    cron(0)
    source_down[0] = 1000
    cron(1)
    cron(2)
    source_down[0] = 0
    shop.monitor.run(day(0))
    assert [message["event"] for message in server.messages] == ["opened"]


def test_a_channel_whose_variable_is_not_set_stops_the_heartbeat(shop, cron, server):
    shop.edit(notify=[{"url": "${NOT_SET_UNDER_CRON}"}])
    shop.write(0)
    cron(0)
    assert server.heartbeats == 0


def test_a_warehouse_that_is_down_pages_all_the_same(shop, cron, server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DRIFT_WAREHOUSE_URL", f"postgresql://drift:secret@127.0.0.1:{closed.getsockname()[1]}/db")
        assert cron(0)[0] in (1, 2)
    assert (len(pages(server)), server.heartbeats) == (1, 0)
    assert "secret" not in str(server.messages)


def test_a_broken_file_that_has_never_run_tells_nobody(shop, cron, server):
    shop.file.write_text(shop.file.read_text() + "windw: day\n")
    assert cron(0)[0] == 2
    assert not server.messages


@pytest.mark.parametrize(
    "text",
    [
        "name: shop\nwindw: day\nnotify:\n  - url: ${HOOK}\n  - connection: mail\n",
        "name: shop\nfeatures: [a, b\nnotify:\n- {url: '${HOOK}'}\n- {connection: mail}\n",
        "features: a: b\nnotify: [{url: '${HOOK}'}, {connection: mail}]\nname: shop\n",
        "name: shop\nnotfy:\n  - url: ${HOOK}\n  - conection: mail\n",
        "nmae: shop\nnotify: [{ulr: '${HOOK}'}, {connection: mail}]\nwindow: [day]\ntimezone: {}\n",
        "name: shop\nnotify:\n  - {url: '${HOOK}', hours: never}\n  - {connection: mail, kinds: [odd]}\n  - {}\n",
        "name: shop\nnotify:\n  - {url: ${HOOK}}\n  # - url: json://old\n\t- connection: mail\n",
    ],
)
def test_what_can_still_be_read_of_a_broken_file(tmp_path, text):
    (tmp_path / "shop.yaml").write_text(text)
    name, channels, _ = salvage(tmp_path / "shop.yaml")
    assert (name, [channel.url or channel.connection for channel in channels]) == ("shop", ["${HOOK}", "mail"])


def test_mending_the_labels_source_mends_the_baseline(tmp_path, drift):
    shop = Timeline(tmp_path, layers=["performance"], **LABELLED)
    for number in range(14):
        shop.write(number, lambda rows, number=number: rows.assign(flip=-1.0 if number >= 7 else 1.0))
    rows = pd.read_parquet(tmp_path / "rows").rename_axis("id").reset_index()
    rows.drop(columns=["bad", "known_at"]).to_parquet(tmp_path / "scored.parquet")
    labels = rows[["id", "bad", "known_at"]]
    labels.to_parquet(tmp_path / "labels.parquet")
    labels.assign(id=labels.id + 10**6).to_parquet(tmp_path / "other_ids.parquet")
    labels.assign(bad=labels.bad.sample(frac=1, random_state=0).to_numpy()).to_parquet(tmp_path / "shuffled.parquet")

    def use(file):
        shop.edit(source={"path": "scored.parquet"}, id="id", labels=LABELLED["labels"] | {"source": {"path": file}})

    for wrong in ("other_ids.parquet", "shuffled.parquet"):
        use(wrong)
        shop.monitor.backfill()
        use("labels.parquet")
        assert "Learns again what the reference's labels show" in drift("check", shop.file)[1]
        shop.monitor.run(day(13))
        found = shop.monitor.view("window_status").status.tolist()
        assert (set(found[:7]), set(found[8:])) == ({"ok"}, {"critical"})
        assert "Nothing needs to be fitted again" in drift("check", shop.file)[1]


def test_another_training_file_of_the_same_name_is_fitted_and_a_moved_folder_is_not(tmp_path):
    (tmp_path / "first").mkdir()
    shop = Timeline(tmp_path / "first", layers=["univariate"])
    rows = pd.read_parquet(shop.folder / "rows")
    for year, factor in ((2024, 1), (2025, 100)):
        (shop.folder / str(year)).mkdir()
        rows.assign(amount=rows.amount * factor).to_parquet(shop.folder / str(year) / "train.parquet")
    shop.write(0, CENTS)
    shop.edit(reference={"source": {"path": "2024/train.parquet"}})
    assert shop.monitor.run(day(0)).status != "ok"
    shop.edit(reference={"source": {"path": "2025/train.parquet"}})
    assert shop.monitor.run(day(0)).status == "ok"

    shutil.rmtree(shop.folder / "2025")
    shop.folder.rename(tmp_path / "second")
    assert Monitor(tmp_path / "second" / "shop.yaml").run(day(0)).status == "ok"


def test_a_second_file_with_the_same_name_is_refused_until_it_is_said_to_have_moved(shop, drift, cron, server):
    shop.write(0, CENTS)
    cron(0)
    other = shop.folder / "other.yaml"
    other.write_text(yaml.safe_dump(shop.settings | {"features": ["age"], "notify": [{"url": "file:other.txt"}]}))
    for command in ("run", "backfill", "check", "fit", "deliver"):
        status, output = drift(command, other)
        assert status == 2 and "drift move" in output
    assert len(shop.sent("other.txt")) == 1
    assert [incident.state for incident in shop.monitor.incidents()] == ["open"]
    assert drift("backtest", other)[0] == 0

    assert drift("move", other, "--why", "renamed")[0] == 0
    assert drift("run", other)[0] == 0
    assert drift("backfill", shop.file)[0] == 2


def test_a_renamed_file_is_followed_unless_it_watches_other_rows(shop, drift, set_clock):
    shop.write(0)
    set_clock(morning_after(0))
    drift("run", shop.file)
    renamed = shop.file.rename(shop.folder / "renamed.yaml")
    assert drift("run", renamed)[0] == 0
    assert "move" in Monitor(renamed).view("actions").action.tolist()
    renamed.unlink()
    shutil.copytree(shop.folder / "rows", shop.folder / "others")
    shop.edit(source={"path": "others"})
    assert drift("run", shop.file)[0] == 2
