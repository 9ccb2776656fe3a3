import shutil
import stat
import subprocess
import sys

import pytest

from drift_lib.demo.airflow import DAG_FILE
from tests.airflow.stack import COMPOSE, ROOT, SERVICES, make_env


def test_ports_are_local_images_pinned_and_volumes_named():
    for name, service in SERVICES.items():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert "build" in service or "." in service["image"].partition(":")[2]
        assert "healthcheck" in service or name == "migrate"
        for volume in service["volumes"]:
            source = volume.partition(":")[0]
            assert source in COMPOSE["volumes"] or (ROOT / source).is_file()


def test_secrets_are_generated_private_and_never_replaced(tmp_path_factory):
    here, there = tmp_path_factory.mktemp("here"), tmp_path_factory.mktemp("there")
    first, second = make_env(here), make_env(there)
    assert len({*first.values(), *second.values()}) == 2 * len(first)
    assert stat.S_IMODE((here / ".env").stat().st_mode) == 0o600
    assert subprocess.run([sys.executable, ROOT / "deploy" / "make_env.py"], cwd=here).returncode == 1
    assert first["JWT_SECRET"] in (here / ".env").read_text()
    text = (ROOT / "docker-compose.yaml").read_text()
    assert all(text.count(f"${{{name}") == text.count(f"${{{name}:?") > 0 for name in first)


def test_compose_accepts_the_file_only_with_its_secrets(tmp_path, unavailable):
    commands = (["docker-compose"], ["docker", "compose"])
    found = [c for c in commands if shutil.which(c[0]) and not subprocess.run([*c, "version"]).returncode]
    if not found:
        unavailable("Docker Compose is not installed")
    shutil.copy(ROOT / "docker-compose.yaml", tmp_path)
    command = [*found[0], "config", "--quiet"]
    assert "make .env" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    make_env(tmp_path)
    subprocess.run(command, cwd=tmp_path, check=True)


def test_the_dag_file_is_the_three_lines_that_the_demo_writes():
    assert (ROOT / "dags" / "drift_monitors.py").read_text() == DAG_FILE
    assert DAG_FILE.count("\n") == 3


@pytest.mark.parametrize("name", ["constraints.txt", "constraints-oldest.txt"])
def test_the_pins_are_exact_and_hold_no_address(name):
    for line in (ROOT / name).read_text().splitlines():
        assert "==" in line.partition(";")[0]
        assert not {"/", "@", ":"} & set(line)
