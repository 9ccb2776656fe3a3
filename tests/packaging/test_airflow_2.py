import sys
from types import SimpleNamespace

import pytest

import drift_lib.airflow
from drift_lib import UserError


@pytest.mark.parametrize("name", drift_lib.airflow.__all__)
def test_airflow_2_is_told_what_is_needed(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "airflow", SimpleNamespace(__version__="2.11.0"))
    with pytest.raises(UserError, match=r"need Airflow 3\.1\.8 or later, and this is 2\.11\.0.*`drift run`"):
        getattr(drift_lib.airflow, name)


def test_the_work_of_the_tasks_needs_no_airflow(monkeypatch):
    monkeypatch.setitem(sys.modules, "airflow", None)
    monkeypatch.delattr(drift_lib.airflow, "work", raising=False)
    monkeypatch.delitem(sys.modules, "drift_lib.airflow.work", raising=False)
    from drift_lib.airflow import work

    assert callable(work.perform)
