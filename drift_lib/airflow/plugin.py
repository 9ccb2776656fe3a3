"""The dashboard as a page of Airflow's UI, behind Airflow's login and its rights to read DAGs."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any
from urllib.parse import urlencode, urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

PREFIX = "/drift"
_ROOT = urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/")


class Dashboard:
    """Every process of Airflow loads plugins, and only the API server needs this one: it is built on first use."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await _app()(scope, receive, send)


class DriftPlugin(AirflowPlugin):
    name = "drift_playbook"
    fastapi_apps = [{"name": "Drift Playbook", "app": Dashboard(), "url_prefix": PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Drift", "href": f"{_ROOT}{PREFIX}/", "destination": "nav", "url_route": "drift"}
    ]


@cache
def _app() -> Any:
    from airflow.api_fastapi.app import get_auth_manager
    from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
    from airflow.api_fastapi.core_api.security import get_user
    from airflow.models.dag import DagModel
    from fastapi import Depends

    from drift_lib.dashboard.app import create
    from drift_lib.warehouse import Warehouse

    def reader(user: Annotated[Any, Depends(get_user)]) -> Callable[[str], bool]:
        def may_read(monitor: str) -> bool:
            dag = f"drift_{monitor}"
            details = DagDetails(id=dag, team_name=DagModel.get_team_name(dag))
            return get_auth_manager().is_authorized_dag(method="GET", details=details, user=user)

        return may_read

    return create(
        cache(lambda: Warehouse(create=False)),
        reader,
        login=lambda page: f"{_ROOT}/api/v2/auth/login?{urlencode({'next': page})}",
    )
