"""One DAG for each monitor file. Parsing reads those files and nothing else."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Param, get_parsing_context
from airflow.timetables.interval import CronDataIntervalTimetable

from drift_lib.airflow.graph import add_tasks
from drift_lib.airflow.operators import Broken
from drift_lib.config import MonitorConfig, load
from drift_lib.errors import UserError
from drift_lib.windows import HOUR, SECONDS

# Snapshots come at times of their own, so their DAG looks for new ones every hour.
CRON = {"hour": "0 * * * *", "day": "0 0 * * *", "week": "0 0 * * 1", "month": "0 0 1 * *", "snapshot": "0 * * * *"}
# At a minute on which no window starts in any zone, so that these runs never take the logical date of a window.
_BROKEN_CRON = "7 * * * *"
_timetable = cache(CronDataIntervalTimetable)  # each loads a locale, to describe itself


def monitor_dags(
    folder: str | os.PathLike[str] | None = None, default_args: Mapping[str, Any] | None = None
) -> dict[str, DAG]:
    """The DAGs of the monitor files in a folder, by default DRIFT_MONITORS_DIR, by their ids.

    `default_args` goes to every task: a `pool`, a `queue`, `retries` and so on.
    """
    found: dict[str, tuple[Path, MonitorConfig | str]] = {}
    problems = []
    for path in _files(folder or os.environ.get("DRIFT_MONITORS_DIR")):
        try:
            config = load(path)
        except UserError as error:
            problems.append((path, str(error)))
            continue
        first = found.setdefault(f"drift_{config.name}", (path, config))[0]
        if first != path:
            problems.append((path, f"{path}: {first.name} has the name {config.name!r} too. Give each its own."))
    for path, problem in problems:
        dag_id = f"drift_{_intended_name(path)}"
        while dag_id in found:
            dag_id += "_broken"
        found[dag_id] = path, problem
    wanted = get_parsing_context().dag_id  # a worker parses the file again for each task, and needs one DAG
    dags = {}
    for dag_id in [wanted] if wanted and wanted in found else found:
        path, what = found[dag_id]
        try:
            dags[dag_id] = _broken(dag_id, what) if isinstance(what, str) else _dag(dag_id, path, what, default_args)
        except ValueError as error:  # Airflow has rules of its own, such as for an asset's name
            dags[dag_id] = _broken(dag_id, f"{path}: {error}")
    return dags


def _files(folder: str | os.PathLike[str] | None) -> list[Path]:
    if not folder:
        raise UserError("Set DRIFT_MONITORS_DIR to the folder of your monitor files.")
    if not Path(folder).is_dir():
        raise UserError(f"The monitors' folder {folder} does not exist. Check DRIFT_MONITORS_DIR.")
    paths = Path(folder).absolute().iterdir()
    return sorted(path for path in paths if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith("."))


def _dag(dag_id: str, path: Path, config: MonitorConfig, default_args: Mapping[str, Any] | None) -> DAG:
    wait = config.delay + (config.ready.timeout if config.ready else timedelta())
    with DAG(
        dag_id,
        description=f"Judges each {config.window} of {config.name}",
        schedule=_timetable(CRON[config.window], config.timezone),
        catchup=False,  # history is for backfills, which page nobody
        # Runs that wait for their data must not keep later windows from getting a run.
        max_active_runs=2 + int(wait.total_seconds()) // max(SECONDS[config.window], HOUR),
        default_args=dict(default_args or {}),
        tags={"drift"},
        auto_register=False,  # or one that is left half made would be found too
    ) as dag:
        add_tasks(path, config, own_dag=True)
    # Added last, since each task would take a deep copy of it, which is a third of the time to parse.
    about = "A date or time in the window to judge. Default: by the run's date."
    dag.params["window"] = Param(None, type=["null", "string"], description=about)
    return dag


def _broken(dag_id: str, problem: str) -> DAG:
    """A DAG that keeps failing with the file's problems, since one that vanished would look like good news."""
    with DAG(
        dag_id,
        description=f"Broken: {problem}"[:1000],
        schedule=_BROKEN_CRON,
        catchup=False,
        tags={"drift", "broken"},
    ) as dag:
        Broken(task_id="broken_monitor_file", problem=problem)
    return dag


def _intended_name(path: Path) -> str:
    """The name in a file that does not load, so that its DAG keeps its id, its history and its pause switch."""
    with suppress(OSError), path.open(errors="replace") as file:
        if named := re.search(r"^name: *['\"]?([A-Za-z0-9][\w.-]{0,99})", file.read(100_000), re.M | re.A):
            return named[1]
    return re.sub(r"[^\w-]", "_", path.stem, flags=re.A)[:100]
