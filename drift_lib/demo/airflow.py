"""A private Airflow for the demo. It keeps all of its files in one folder, and listens only on 127.0.0.1."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from drift_lib.errors import DriftError, UserError

HOST = "127.0.0.1"
DAG_FILE = "from drift_lib.airflow import monitor_dags\n\nglobals().update(monitor_dags())\n"
TASK_LOGS_PLUGIN = "from drift_lib.airflow.task_logs import TaskLogsPlugin\n"
# The services are started one by one, because `airflow standalone` starts log servers that listen on every interface.
# They are not needed, as the API server reads the logs from disk.
SERVICES = (("api-server",), ("scheduler", "--skip-serve-logs"), ("dag-processor",))
_START_SECONDS = 300  # Starting fails if the services are not healthy after this long.
_HEALTH_REQUEST_SECONDS = 10  # A health check that takes longer counts as failed, and is tried again.
_STOP_SECONDS = 15  # A service has this long to shut down by itself before it is killed.
_COMMAND_WORDS = 3  # An error quotes only the start of a command, which is enough to tell which one failed.


@dataclass(frozen=True)
class LocalAirflow:
    home: Path  # AIRFLOW_HOME
    settings: Mapping[str, str]  # extra environment variables
    port: int = 8080
    python: str = sys.executable

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def environment(self) -> dict[str, str]:
        # The user's own settings are left out, as they may point at a real Airflow's database or a real warehouse.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "DRIFT_"))}
        return inherited | {
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PARALLELISM": "4",
            "AIRFLOW__API__HOST": HOST,
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__BASE_URL": self.url,
            "OTEL_SDK_DISABLED": "true",
            "DO_NOT_TRACK": "1",
            **self.settings,
        }

    def install(self) -> None:
        """Write the DAG file and create Airflow's database."""
        (self.home / "dags").mkdir(parents=True, exist_ok=True)
        (self.home / "dags" / "drift_monitors.py").write_text(DAG_FILE)
        self.run("db", "migrate")

    def run(self, *arguments: str) -> None:
        """Run an `airflow` command and wait for it to finish."""
        exit_status = self._start(arguments, "commands").wait()
        if exit_status != 0:
            command = " ".join(arguments[:_COMMAND_WORDS])
            raise DriftError(f"`airflow {command}` failed. See {self._log('commands')}.")

    def run_dag(self, dag_id: str, parameters: Mapping[str, str]) -> None:
        """Run a DAG with no scheduler, and keep its tasks' logs for the UI."""
        # Not the usual folder of plugins, since a scheduler's tasks write their logs without help.
        plugins = self.home / "plugins_without_scheduler"
        plugins.mkdir(exist_ok=True)
        (plugins / "drift_task_logs.py").write_text(TASK_LOGS_PLUGIN)
        settings = {
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(plugins),
            "AIRFLOW__LOGGING__JSON_LOGS": "true",  # The UI reads each line's time and level from JSON.
            **self.settings,
        }
        try:
            replace(self, settings=settings).run("dags", "test", dag_id, "--conf", json.dumps(dict(parameters)))
        except DriftError as error:
            raise DriftError(f"{error} The logs of its tasks are in {self.home / 'logs'}.") from None

    def password(self) -> str:
        """Return the password of the user `admin`, which the API server generates when it first starts."""
        passwords = json.loads((self.home / "simple_auth_manager_passwords.json.generated").read_text())
        return str(passwords["admin"])

    @contextmanager
    def serving(self, services: Sequence[Sequence[str]] = SERVICES) -> Iterator[list[subprocess.Popen[bytes]]]:
        """Start the services and wait until they are healthy. They are stopped on leaving the block."""
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError:
            raise UserError(f"Port {self.port} is not free. Choose another with --port.") from None
        with ExitStack() as stack:
            processes = []
            for service in services:
                process = self._start(service, service[0], own_group=True)
                stack.callback(_stop, process)
                processes.append(process)
            deadline = time.monotonic() + _START_SECONDS
            while not self._healthy():
                self.check(processes)
                if time.monotonic() > deadline:
                    raise DriftError(f"Airflow did not come up. See the logs in {self.home}.")
                time.sleep(1)
            yield processes

    def check(self, processes: Sequence[subprocess.Popen[bytes]]) -> None:
        """Raise an error if any of the services has stopped."""
        if any(process.poll() is not None for process in processes):
            raise DriftError(f"One of Airflow's services has stopped. See the logs in {self.home}.")

    def _healthy(self) -> bool:
        opener = build_opener(ProxyHandler({}))  # A request to this machine must not go through the user's proxy.
        try:
            with opener.open(f"{self.url}/api/v2/monitor/health", timeout=_HEALTH_REQUEST_SECONDS) as reply:
                health = json.load(reply)
        except OSError:
            return False
        return all(health[part]["status"] == "healthy" for part in ("metadatabase", "scheduler", "dag_processor"))

    def _log(self, name: str) -> Path:
        return self.home / f"{name}.log"

    def _start(self, arguments: Sequence[str], log_name: str, own_group: bool = False) -> subprocess.Popen[bytes]:
        with self._log(log_name).open("ab") as log:
            return subprocess.Popen(
                [self.python, "-P", "-m", "airflow", *arguments],
                env=self.environment,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=own_group,
            )


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Stop a service, and then kill any workers that are left in its process group."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
