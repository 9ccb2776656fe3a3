"""The services of docker-compose.yaml as plain processes: its commands and settings, with this machine's addresses."""

import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import yaml

from drift_lib.demo.airflow import LocalAirflow

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())
SERVICES = COMPOSE["services"]
AIRFLOW_SERVICES = ("api-server", "scheduler", "dag-processor")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def make_env(folder):
    subprocess.run([sys.executable, ROOT / "deploy" / "make_env.py"], cwd=folder, check=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(2)
    return result


class Stack:
    def __init__(self, folder, postgres, mail_port):
        self.secrets, self.postgres, port = make_env(folder), postgres, free_port()
        self.places = {
            "/var/lib/drift": str(folder),
            "/opt/drift": str(ROOT),
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "mail:1025": f"127.0.0.1:{mail_port}",
            "api-server:8080": f"127.0.0.1:{port}",
            "127.0.0.1:8080": f"127.0.0.1:{port}",
        }
        self.airflow = LocalAirflow(folder / "airflow", self.settings("scheduler"), port)
        self.airflow.home.mkdir()
        self.monitors = Path(self.airflow.settings["DRIFT_MONITORS_DIR"])
        self.warehouse = self.airflow.settings["DRIFT_WAREHOUSE_URL"]

    def settings(self, service):
        return {name: self.here(value) for name, value in SERVICES[service]["environment"].items()}

    def here(self, text):
        text = re.sub(r"\$\{(\w+):[-?]([^}]*)\}", lambda found: self.secrets.get(found[1], found[2]), text)
        return re.sub("|".join(map(re.escape, self.places)), lambda found: self.places[found[0]], text)

    def execute(self, command, service):
        ours = {"python": [sys.executable], "airflow": [sys.executable, "-m", "airflow"]}
        program = ours.get(command[0], command[:1])
        environment = self.airflow.environment | self.settings(service)
        words = [*program, *map(self.here, command[1:])]
        done = subprocess.run(words, env=environment, cwd=self.airflow.home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def prepare(self):
        address = self.postgres.url().replace("+psycopg", "").replace("drift@", "postgres@")
        script = str(ROOT / "deploy" / "databases.sql")
        self.execute([self.postgres.programs / "psql", address, "-v", "ON_ERROR_STOP=1", "-f", script], "postgres")
        self.execute(SERVICES["migrate"]["command"], "migrate")

    def serving(self):
        return self.airflow.serving([SERVICES[name]["command"][1:] for name in AIRFLOW_SERVICES])

    def request(self, path, body=None, method=None, token=None):
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        request = Request(self.airflow.url + path, body and json.dumps(body).encode(), headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
            return reply.read().decode()

    def token(self):
        login = {"username": "admin", "password": self.secrets["ADMIN_PASSWORD"]}
        return json.loads(self.request("/auth/token", login))["access_token"]

    def api(self, path, body=None, method=None):
        return json.loads(self.request(f"/api/v2{path}", body, method, self.token()))

    def unpause(self, dag):
        until(lambda: dag in [each["dag_id"] for each in self.api("/dags")["dags"]])
        self.api(f"/dags/{dag}", {"is_paused": False}, "PATCH")

    def finished(self, dag, kind, count=1):
        """The states of a DAG's runs of one type, once there are this many and all have ended."""

        def states():
            found = [run["state"] for run in self.api(f"/dags/{dag}/dagRuns?run_type={kind}")["dag_runs"]]
            return len(found) >= count and set(found) <= {"success", "failed"} and found

        return until(states, 900)
