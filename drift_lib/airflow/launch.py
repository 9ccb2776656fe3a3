"""Runs a step from `work.py`, in the task's own process or in the interpreter that DRIFT_PYTHON names."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from drift_lib import connections
from drift_lib.config import load
from drift_lib.config.salvage import salvage
from drift_lib.errors import DriftError, NoSuchWindow, UserError

_REPORTS = ("report_failure", "report_broken_file")  # the steps that only send a message, and whose file may not load


def call(step: str, path: str, arguments: dict[str, Any], executor: str | None = None) -> Any:
    """Run the function of `work.py` that `step` names, for the monitor file at `path`, and return its result."""
    request: dict[str, Any] = {"step": step, "path": path, "remote": _is_remote(executor), "arguments": arguments}
    if python := os.environ.get("DRIFT_PYTHON"):
        return _call_in_subprocess(python, request)
    from drift_lib.airflow import work

    return work.perform(**request)


def _is_remote(executor: str | None) -> bool:
    """Tell whether tasks may run on different machines. `executor` is the task's own setting, if it has one."""
    from airflow.configuration import conf

    if os.environ.get("AIRFLOW_IS_K8S_EXECUTOR_POD"):  # Inside such a pod, the configuration says LocalExecutor.
        return True
    default_executor = re.split("[,;]", conf.get("core", "executor"))[0]
    return not (executor or default_executor).strip().endswith("LocalExecutor")


def _call_in_subprocess(python: str, request: dict[str, Any]) -> Any:
    """Run `work.py` in another interpreter. The request is a JSON argument, and the reply comes back in a JSON file."""
    environment = os.environ | _connection_variables(request["path"], request["step"])
    with tempfile.TemporaryDirectory(prefix="drift-") as folder:
        reply_file = Path(folder, "reply.json")
        # Without -I, Airflow's PYTHONPATH would put its packages before those of the other environment.
        command = [python, "-I", "-m", "drift_lib.airflow.work", json.dumps(request), str(reply_file)]
        try:
            process = subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
            )
        except OSError as error:
            raise UserError(f"DRIFT_PYTHON, {python}, cannot run ({error.strerror}). Give a Python's path.") from None
        _relay_output(process)
        if not reply_file.exists():
            raise DriftError(
                f"{python} ended with status {process.returncode}; the log above tells why."
                " DRIFT_PYTHON needs the same release of drift-playbook as Airflow has."
            )
        reply = json.loads(reply_file.read_text())
    if "error" in reply:
        error_class = next(each for each in (NoSuchWindow, UserError, DriftError) if each.__name__ in reply["classes"])
        raise error_class(reply["error"])
    return reply["result"]


def _relay_output(process: subprocess.Popen[str]) -> None:
    """Copy a process's output to the task's log, where Airflow masks secrets, until the process ends."""
    with process:
        try:
            for line in process.stdout or ():
                sys.stdout.write(line)
        except BaseException:  # The process must not outlive a task that is stopped, as by its timeout.
            process.kill()
            raise


def _connection_variables(path: str, step: str) -> dict[str, str]:
    """Return environment variables with the URLs of the connections that a step may need.

    The subprocess has no Airflow in which to look them up.
    """
    needed: list[tuple[str | None, connections.Purpose]] = [(os.environ.get("DRIFT_WAREHOUSE_CONNECTION"), "database")]
    if step not in _REPORTS:
        config = load(path)
        sources = [config.source, config.reference.source, config.labels.source if config.labels else None]
        needed += [(source.connection, "database") for source in sources if source]
    if step in ("conclude", *_REPORTS):
        needed += [(channel.connection, "channel") for channel in salvage(path).channels]

    variables = {}
    for name, purpose in needed:
        if not name:
            continue
        try:
            variables[connections.variable(name)] = connections.address(None, name, purpose)
        except UserError as error:
            print(error)  # It is only logged here, so that a step that does not use this connection still runs.
    return variables
