"""The package as users install it, outside the checkout. These tests need a package index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from drift_lib import Monitor
from drift_lib.demo.airflow import LocalAirflow
from tests import worlds
from tests.airflow import shops
from tests.airflow.stack import ROOT

pytestmark = pytest.mark.deployed
PINS = ("--constraint", ROOT / "constraints.txt")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    def __init__(self, folder):
        run(sys.executable, "-m", "venv", folder)
        self.python, self.drift = folder / "bin" / "python", folder / "bin" / "drift"

    def install(self, *arguments):
        run(self.python, "-m", "pip", "install", *arguments, cwd=self.python.parent)

    def packages(self):
        listed = json.loads(run(self.python, "-I", "-m", "pip", "list", "--format=json"))
        return {each["name"].lower(): each["version"] for each in listed}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they are now, committed elsewhere."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "--message=All"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository)  # by way of the source archive
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def plain(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("plain"))
    environment.install(*PINS, wheel)
    return environment


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """An Airflow that knows nothing of this package. The tests add to it, in their order."""
    environment = Environment(tmp_path_factory.mktemp("theirs"))
    environment.install(*PINS, "apache-airflow")
    return environment


def test_the_command_and_the_library_work_without_airflow(plain, tmp_path):
    assert "apache-airflow" not in plain.packages()
    shops.write(tmp_path, "shop")
    assert "7 windows" in run(plain.drift, "backfill", "shop.yaml", cwd=tmp_path)
    assert "critical" in run(plain.drift, "run", "shop.yaml", "--window", str(worlds.day(6)), cwd=tmp_path)
    run(plain.drift, "report", "shop.yaml", "--out", "shop.html", cwd=tmp_path)
    assert "amount" in (tmp_path / "shop.html").read_text()
    code = "import drift_lib; print(drift_lib.__file__, drift_lib.compare('shop.parquet', 'shop.parquet'))"
    assert "site-packages" in run(plain.python, "-c", code, cwd=tmp_path)
    refused = subprocess.run([plain.drift, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, "`demo` extra" in refused.stderr) == (2, True)


def test_an_airflow_that_cannot_take_the_dependencies_runs_tasks_under_drift_python(theirs, plain, wheel, tmp_path):
    theirs.install("--no-deps", wheel)
    assert not {"numpy", "pyarrow", "great_expectations"} & set(theirs.packages())
    with shops.webhook() as (url, received):
        monitor = Monitor(shops.write(tmp_path, "shop", notify=[{"connection": "hook"}]))
        settings = {
            "DRIFT_MONITORS_DIR": str(tmp_path),
            "DRIFT_WAREHOUSE_URL": os.environ["DRIFT_WAREHOUSE_URL"],
            "DRIFT_PYTHON": str(plain.python),
            "AIRFLOW_CONN_HOOK": json.dumps({"conn_type": "generic", "password": url}),
        }
        airflow = LocalAirflow(tmp_path / "airflow", settings, python=str(theirs.python))
        airflow.install()
        airflow.run("dags", "test", "drift_shop", str(worlds.day(6)))
    assert shops.windows(monitor) == [worlds.day(5)]
    assert len(received) == 1


def test_one_install_leaves_airflows_packages_as_they_are_and_the_demo_runs(theirs, wheel, tmp_path):
    before = theirs.packages()
    # The pins stand in for Airflow's own constraints, and keep a new release of a dependency from failing this test.
    theirs.install(*PINS, f"{wheel}[demo,postgres]")
    assert before.items() <= theirs.packages().items()
    run(theirs.python, "-m", "pip", "check")
    assert_demo_runs(theirs, tmp_path)


def test_the_demo_runs_from_a_git_url(theirs, repository, tmp_path):
    run(theirs.python, "-m", "pip", "uninstall", "--yes", "drift-playbook")
    theirs.install(*PINS, f"drift-playbook[demo] @ git+file://localhost{repository}")  # older pips need a host
    assert_demo_runs(theirs, tmp_path)


def assert_demo_runs(environment, folder):
    printed = run(environment.drift, "demo", cwd=folder)
    for name in ("flights", "simulated_payments"):
        assert f"| [{name}]" in printed
        assert Path(folder, ".demo", "reports", f"{name}.html").as_uri() in printed
