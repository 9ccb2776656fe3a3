import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from drift_lib.demo.airflow import LocalAirflow
from tests.airflow import inside


@pytest.fixture(scope="session")
def local_airflow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    (folder / "monitors").mkdir()
    settings = {
        "DRIFT_MONITORS_DIR": str(folder / "monitors"),
        "DRIFT_WAREHOUSE_URL": f"sqlite:///{folder / 'warehouse.db'}",
        "DRIFT_RETRY_FOR": "0s",
    }
    return LocalAirflow(folder / "home", settings)


@pytest.fixture(scope="session")
def in_airflow(local_airflow):
    """Calls a function of `inside` in one warm process."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, inside.enter, (local_airflow.environment,)) as pool:
        yield lambda function, *arguments, **named: pool.submit(function, *arguments, **named).result()
