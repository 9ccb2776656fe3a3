"""The example monitors in a folder: their data, their files and their history."""

import shutil
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from drift_lib.demo import flights, payments
from drift_lib.errors import UserError

_MARK = ".drift-demo"  # in a folder that the demo may empty
# Not `monitors`, where the user may have put files of their own.
_MADE = ("data", "airflow", "alerts", "reports", "warehouse.db", "warehouse.db-wal", "warehouse.db-shm")


@dataclass(frozen=True)
class Example:
    name: str
    about: str
    file: Path
    alerts: Path  # its local channel
    live: date  # the window that goes through the DAG
    last: date  # the end of its history


def write(folder: Path, more_channels: str = "") -> list[Example]:
    """Start afresh: the payments are dated from today, so an earlier demo's history would not fit them."""
    _empty(folder)
    today = datetime.now(UTC).date()
    yesterday = today - timedelta(1)
    rows, labels = payments.tables(today)
    for name, table in {"flights": flights.table(), "simulated_payments": rows, "simulated_labels": labels}.items():
        table.to_parquet(folder / "data" / f"{name}.parquet", index=False, row_group_size=50_000)

    def example(name: str, about: str, text: str, live: date, last: date) -> Example:
        file, alerts = folder / "monitors" / f"{name}.yaml", folder / "alerts" / f"{name}.txt"
        file.write_text(f"{text}notify:\n  - url: file:../alerts/{alerts.name}\n{more_channels}")
        return Example(name, about, file, alerts, live, last)

    return [
        example(
            "flights",
            "real flights from New York in 2013, against January",
            flights.MONITOR,
            flights.BLIZZARD,
            flights.LAST,
        ),
        example(
            "simulated_payments",
            f"simulated card payments, with an attack planted from {payments.attack_start(today)} on",
            payments.monitor(today),
            yesterday,
            yesterday,
        ),
    ]


def is_written(folder: Path) -> bool:
    return (folder / _MARK).exists() and (folder / "airflow" / "airflow.db").exists()


def _empty(folder: Path) -> None:
    try:
        if folder.exists() and not (folder / _MARK).exists() and any(folder.iterdir()):
            raise UserError(f"{folder} has files in it that are not the demo's. Give a new or empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).touch()
    except OSError as error:
        raise UserError(f"The demo cannot write to {folder} ({error.strerror}). Give another folder.") from None
    for path in (folder / name for name in _MADE):
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    for name in ("data", "monitors", "alerts", "reports"):
        (folder / name).mkdir(exist_ok=True)
