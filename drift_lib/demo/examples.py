"""Writes the demo's example monitors and their data to a folder."""

import shutil
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from drift_lib.demo import flights, payments
from drift_lib.errors import UserError

_MARKER_FILE = ".drift-demo"  # The demo deletes files only in a folder that has this file.
# These are deleted when the demo starts again. `monitors` is not, as the user may have added files of their own.
_GENERATED = ("data", "airflow", "alerts", "reports", "warehouse.db", "warehouse.db-wal", "warehouse.db-shm")
_ROW_GROUP_ROWS = 50_000  # Small row groups let a run skip most of a file when it reads one window.


@dataclass(frozen=True)
class Example:
    name: str
    about: str  # a description to show to the user
    file: Path  # the monitor file
    alerts: Path  # the text file that its pages are written to
    live: date  # the window that is run through the DAG
    last: date  # the last window of its history
    has_ended: bool  # no later window will have rows


def write(folder: Path, more_channels: str = "") -> list[Example]:
    """Write the examples' data and monitor files. `more_channels` is YAML to append to each `notify` list.

    Any earlier demo in the folder is deleted. The payments are dated from today, so its history would not fit them.
    """
    _reset_folder(folder)
    today = datetime.now(UTC).date()
    yesterday = today - timedelta(days=1)
    payment_rows, payment_labels = payments.tables(today)
    tables = {"flights": flights.table(), "simulated_payments": payment_rows, "simulated_labels": payment_labels}
    for name, table in tables.items():
        table.to_parquet(folder / "data" / f"{name}.parquet", index=False, row_group_size=_ROW_GROUP_ROWS)

    def write_monitor(name: str, about: str, settings: str, live: date, last: date) -> Example:
        file = folder / "monitors" / f"{name}.yaml"
        alerts = folder / "alerts" / f"{name}.txt"
        file.write_text(f"{settings}notify:\n  - url: file:../alerts/{alerts.name}\n{more_channels}")
        return Example(name, about, file, alerts, live, last, has_ended=last < yesterday)

    return [
        write_monitor(
            name="flights",
            about="real flights from New York in 2013, against January",
            settings=flights.MONITOR,
            live=flights.BLIZZARD,
            last=flights.LAST,
        ),
        write_monitor(
            name="simulated_payments",
            about=f"simulated card payments, with an attack planted from {payments.attack_start(today)} on",
            settings=payments.monitor(today),
            live=yesterday,
            last=yesterday,
        ),
    ]


def is_written(folder: Path) -> bool:
    """Tell whether the folder holds a demo whose Airflow has been set up."""
    return (folder / _MARKER_FILE).exists() and (folder / "airflow" / "airflow.db").exists()


def _reset_folder(folder: Path) -> None:
    """Delete what an earlier demo generated, and create the subfolders. Refuse a folder that is not the demo's."""
    try:
        if folder.exists() and not (folder / _MARKER_FILE).exists() and any(folder.iterdir()):
            raise UserError(f"{folder} has files in it that are not the demo's. Give a new or empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER_FILE).touch()
    except OSError as error:
        raise UserError(f"The demo cannot write to {folder} ({error.strerror}). Give another folder.") from None
    for name in _GENERATED:
        path = folder / name
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    for name in ("data", "monitors", "alerts", "reports"):
        (folder / name).mkdir(exist_ok=True)
