"""Calling a function of `work`: in the task's own process, or under DRIFT_PYTHON."""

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
from drift_lib.errors import DriftError, UserError


def call(step: str, path: str, arguments: dict[str, Any], executor: str | None = None) -> Any:
    request: dict[str, Any] = {"step": step, "path": path, "remote": _is_remote(executor), "arguments": arguments}
    if python := os.environ.get("DRIFT_PYTHON"):
        return _elsewhere(python, request)
    from drift_lib.airflow import work

    return work.perform(**request)


def _is_remote(executor: str | None) -> bool:
    from airflow.configuration import conf

    if os.environ.get("AIRFLOW_IS_K8S_EXECUTOR_POD"):  # whose own setting says LocalExecutor
        return True
    default = re.split("[,;]", conf.get("core", "executor"))[0]
    return not (executor or default).strip().endswith("LocalExecutor")


def _elsewhere(python: str, request: dict[str, Any]) -> Any:
    environment = os.environ | _connections(request["path"], request["step"])
    with tempfile.TemporaryDirectory(prefix="drift-") as folder:
        file = Path(folder, "reply.json")
        # Isolated, or else Airflow's PYTHONPATH would put its packages before those of the other environment.
        command = [python, "-I", "-m", "drift_lib.airflow.work", json.dumps(request), str(file)]
        try:
            process = subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
            )
        except OSError as error:
            raise UserError(f"DRIFT_PYTHON, {python}, cannot run ({error.strerror}). Give a Python's path.") from None
        with process:
            try:
                for line in process.stdout or ():
                    sys.stdout.write(line)  # through the task's log, which masks secrets
            except BaseException:  # such as the task's timeout
                process.kill()
                raise
        if not file.exists():
            raise DriftError(
                f"{python} ended with status {process.returncode}; the log above tells why."
                " DRIFT_PYTHON needs the same release of drift-playbook as Airflow has."
            )
        reply = json.loads(file.read_text())
    if "error" in reply:
        raise (UserError if reply["mistake"] else DriftError)(reply["error"])
    return reply["result"]


def _connections(path: str, step: str) -> dict[str, str]:
    """The URLs of the connections that a step may need, for a process that cannot ask Airflow."""
    config = load(path)
    sources = [config.source, config.reference.source, config.labels and config.labels.source]
    databases = [os.environ.get("DRIFT_WAREHOUSE_CONNECTION"), *(each.connection for each in sources if each)]
    wanted: list[tuple[str | None, connections.Purpose]] = [(name, "database") for name in databases]
    if step == "conclude":
        wanted += [(channel.connection, "channel") for channel in config.notify]
    found: dict[str, str] = {}
    for name, purpose in wanted:
        try:
            found |= {connections.variable(name): connections.address(None, name, purpose)} if name else {}
        except UserError as error:
            print(error)  # only what uses this connection should fail
    return found
