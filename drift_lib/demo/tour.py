"""The demo from start to end: history, one live run of each DAG, the alerts and the reports."""

import os
import shlex
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from drift_lib.dashboard import report
from drift_lib.demo import examples
from drift_lib.demo.airflow import LocalAirflow
from drift_lib.demo.examples import Example
from drift_lib.monitor import Monitor
from drift_lib.warehouse import Warehouse

Say = Callable[[str], None]


def show(folder: Path, say: Say, progress: Say) -> None:
    progress("Training the delay model and simulating payments")
    written = examples.write(folder)
    airflow = _airflow(folder)
    monitors = [Monitor(example.file, _warehouse(folder)) for example in written]
    with ThreadPoolExecutor(1) as beside:
        installing = beside.submit(airflow.install)
        for example, monitor in zip(written, monitors, strict=True):
            progress(f"Filling the history of {example.name}")
            monitor.backfill(last=example.live - timedelta(1))
        installing.result()
    for example, monitor in zip(written, monitors, strict=True):
        progress(f"Running the DAG drift_{example.name} for {example.live}")
        airflow.run_dag(f"drift_{example.name}", {"window": str(example.live)})
        _run_on(example, monitor)
    for example, monitor in zip(written, monitors, strict=True):
        _tell(example, monitor, say)
        if example.has_ended:
            monitor.retire(why="The example's data has ended.")
        report.write(Warehouse(_warehouse(folder)), example.name, folder / "reports" / f"{example.name}.html")
    drift = _typed(Path(sys.executable).with_name("drift"))
    say("Where to look next. The reports open in a browser:")
    for example in written:
        say(f"  {(folder / 'reports' / f'{example.name}.html').as_uri()}")
    say("")
    say(f"  export DRIFT_WAREHOUSE_URL={shlex.quote(_warehouse(folder))}")
    say(f"  {drift} incidents    # what is wrong now, and why")
    say(f"  {drift} serve        # the dashboard")
    say(f"  {drift} explain {_typed(written[0].file)} --window {written[0].live}")
    say(f"  {drift} demo --dir {_typed(folder)} --airflow    # a scheduler and Airflow's UI")


def serve(folder: Path, port: int, say: Say, progress: Say) -> None:
    """Until it is interrupted. The payments' DAG runs every night; the flights end in 2013, so they are retired."""
    if not examples.is_written(folder):
        show(folder, say, progress)
    airflow = _airflow(folder, port)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    progress("Starting Airflow")
    try:
        airflow.run("dags", "unpause", "drift_simulated_payments")
        with airflow.serving() as processes:
            say(f"Airflow is at {airflow.url}. Log in as admin, with the password {airflow.password()}")
            say(f"A monitor file in {_typed(folder / 'monitors')} becomes a DAG. Ctrl-C stops Airflow.")
            while True:
                airflow.check(processes)
                time.sleep(1)
    except KeyboardInterrupt:
        progress("Airflow has stopped")


def _run_on(example: Example, monitor: Monitor) -> None:
    """A backfill ends no incident, so the days after the page are live runs until it has resolved."""
    following = example.live + timedelta(1)
    while following <= example.last and any(each.state != "resolved" for each in monitor.incidents()):
        monitor.run(following)
        following += timedelta(1)
    if following <= example.last:
        monitor.backfill(following, example.last)


def _tell(example: Example, monitor: Monitor, say: Say) -> None:
    statuses = Counter(monitor.view("window_status")["status"])
    say("")
    say(f"{example.name}: {example.about}")
    say(f"  {statuses.total()} windows: {', '.join(f'{count} {status}' for status, count in statuses.most_common())}.")
    pages = monitor.view("pages")
    for start, subjects in pages.groupby("window_start")["subject"]:
        say(f"  {monitor.config.calendar.label(int(start.timestamp()))}  pages on {', '.join(sorted(set(subjects)))}")
    if example.alerts.exists():
        say(f"  The live runs from {example.live} on sent this to {_typed(example.alerts)}:")
        for line in example.alerts.read_text(encoding="utf-8").strip().splitlines():
            say(f"    | {line}".rstrip())
    else:
        say(f"  The DAG's run for {example.live} had nothing to send.")
    say("")


def _warehouse(folder: Path) -> str:
    return f"sqlite:///{folder / 'warehouse.db'}"


def _airflow(folder: Path, port: int = 8080) -> LocalAirflow:
    settings = {"DRIFT_MONITORS_DIR": str(folder / "monitors"), "DRIFT_WAREHOUSE_URL": _warehouse(folder)}
    return LocalAirflow(folder / "airflow", settings, port)


def _typed(path: Path) -> str:
    """A path as one would type it here."""
    return shlex.quote(os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path))
