"""An Airflow of the demo's own, which keeps everything in one folder and listens on this machine alone."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from drift_lib.errors import DriftError, UserError

HOST = "127.0.0.1"
DAG_FILE = "from drift_lib.airflow import monitor_dags\n\nglobals().update(monitor_dags())\n"
# Not `airflow standalone`, whose log servers listen on every interface. The API server reads the logs from disk.
SERVICES = (("api-server",), ("scheduler", "--skip-serve-logs"), ("dag-processor",))
_START_SECONDS = 300


@dataclass(frozen=True)
class LocalAirflow:
    home: Path
    settings: Mapping[str, str]  # environment variables
    port: int = 8080
    python: str = sys.executable

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def environment(self) -> dict[str, str]:
        # Without the user's own settings, which may point at a real Airflow's database or a real warehouse.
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
        (self.home / "dags").mkdir(parents=True, exist_ok=True)
        (self.home / "dags" / "drift_monitors.py").write_text(DAG_FILE)
        self.run("db", "migrate")

    def run(self, *arguments: str) -> None:
        """An `airflow` command, to its end."""
        if self._start(arguments, "commands").wait():
            raise DriftError(f"`airflow {' '.join(arguments[:3])}` failed. See {self._log('commands')}.")

    def password(self) -> str:
        """Of the user `admin`. The API server makes it up when it first starts."""
        return str(json.loads((self.home / "simple_auth_manager_passwords.json.generated").read_text())["admin"])

    @contextmanager
    def serving(self, services: Sequence[Sequence[str]] = SERVICES) -> Iterator[list[subprocess.Popen[bytes]]]:
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError:
            raise UserError(f"Port {self.port} is not free. Choose another with --port.") from None
        with ExitStack() as stack:
            processes = []
            for service in services:
                processes.append(self._start(service, service[0], own_group=True))
                stack.callback(_stop, processes[-1])
            deadline = time.monotonic() + _START_SECONDS
            while not self._healthy():
                self.check(processes)
                if time.monotonic() > deadline:
                    raise DriftError(f"Airflow did not come up. See the logs in {self.home}.")
                time.sleep(1)
            yield processes

    def check(self, processes: Sequence[subprocess.Popen[bytes]]) -> None:
        if any(process.poll() is not None for process in processes):
            raise DriftError(f"One of Airflow's services has stopped. See the logs in {self.home}.")

    def _healthy(self) -> bool:
        try:
            with build_opener(ProxyHandler({})).open(f"{self.url}/api/v2/monitor/health", timeout=10) as reply:
                health = json.load(reply)
        except OSError:
            return False
        return all(health[part]["status"] == "healthy" for part in ("metadatabase", "scheduler", "dag_processor"))

    def _log(self, name: str) -> Path:
        return self.home / f"{name}.log"

    def _start(self, arguments: Sequence[str], name: str, own_group: bool = False) -> subprocess.Popen[bytes]:
        with self._log(name).open("ab") as log:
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
    """A service and the workers that it has started."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(15)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
