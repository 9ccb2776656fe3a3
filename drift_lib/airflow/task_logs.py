"""A plugin for the demo's `airflow dags test`, which gives each task the log file that Airflow's UI reads.

That command runs all tasks in its own process, and by itself only prints what they log.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from airflow.configuration import conf
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin


class OutputToTaskLog:
    """A listener that sends the process's output to a task's log file while the task runs."""

    def __init__(self) -> None:
        self._redirections = ExitStack()

    @hookimpl
    def on_task_instance_running(self, task_instance: Any) -> None:
        self._restore()  # Not every version of Airflow tells a listener that the task before was skipped.
        path = _log_file(task_instance)
        path.parent.mkdir(parents=True, exist_ok=True)
        # The descriptors are redirected, because Airflow's loggers hold on to the streams that they started with.
        with path.open("ab") as log:
            for descriptor in (sys.stdout.fileno(), sys.stderr.fileno()):
                original = os.dup(descriptor)
                self._redirections.callback(os.close, original)
                self._redirections.callback(os.dup2, original, descriptor)
                os.dup2(log.fileno(), descriptor)

    @hookimpl
    def on_task_instance_success(self) -> None:
        self._restore()

    @hookimpl
    def on_task_instance_failed(self) -> None:
        self._restore()

    @hookimpl
    def on_task_instance_skipped(self) -> None:
        self._restore()

    def _restore(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self._redirections.close()


def _log_file(task_instance: Any) -> Path:
    """Return the path that Airflow's default `log_filename_template` gives a task that is not mapped."""
    return Path(
        conf.get("logging", "base_log_folder"),
        f"dag_id={task_instance.dag_id}",
        f"run_id={task_instance.run_id}",
        f"task_id={task_instance.task_id}",
        f"attempt={task_instance.try_number}.log",
    )


class TaskLogsPlugin(AirflowPlugin):
    name = "drift_task_logs"
    listeners = [OutputToTaskLog()]  # noqa: RUF012
