"""The dashboard's routes. All of them only read, and all of them ask who is reading."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.exceptions import HTTPException

from drift_lib.dashboard import export, pages
from drift_lib.dashboard.error_pages import error_page
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.pages import MayRead
from drift_lib.dashboard.rendering import content_security_policy
from drift_lib.dashboard.scope import Scope
from drift_lib.errors import DriftError
from drift_lib.warehouse import Warehouse

Text = Annotated[str, Query(pattern=r"^[^\x00]*$")]  # PostgreSQL's text cannot hold that character
routes = APIRouter(default_response_class=HTMLResponse)


class Visit:
    """Who is reading, and which windows they have in view."""

    def __init__(
        self,
        request: Request,
        first: Annotated[str | None, Query(alias="from")] = None,
        last: Annotated[str | None, Query(alias="to")] = None,
        windows: Annotated[int | None, Query(ge=1)] = None,
    ) -> None:
        self.may_read: MayRead = request.state.may_read
        self.warehouse: Warehouse = request.app.state.warehouse()
        self.first = first
        self.last = last
        self.window_count = windows
        period = {"from": first, "to": last, "windows": windows}
        self.links = Links(_root(request), {key: value for key, value in period.items() if value})

    def scope(self, connection: sa.Connection, name: str) -> Scope:
        monitor = pages.find(connection, name, self.may_read)
        return Scope(monitor).for_a_page(self.first, self.last, self.window_count).checked()


Visiting = Annotated[Visit, Depends()]


@routes.get("/")
def home(visit: Visiting) -> str:
    with visit.warehouse.reading() as connection:
        return pages.home(connection, visit.links, visit.may_read)


@routes.get("/monitors/{monitor}")
def monitor(visit: Visiting, monitor: str, skip: Annotated[int, Query(ge=0)] = 0, search: str = "") -> str:
    with visit.warehouse.reading() as connection:
        return pages.monitor(visit.scope(connection, monitor), visit.links, skip, search)


@routes.get("/monitors/{monitor}/feature")
def feature(visit: Visiting, monitor: str, name: Text, window: str = "", segment: Text = "") -> str:
    """The name is in the query, since a column may be called `..` or hold a slash."""
    with visit.warehouse.reading() as connection:
        scope = visit.scope(connection, monitor)
        start = None
        if window:
            start = scope.between(window, window).checked().last
            if start not in scope.windows:
                scope = scope.for_a_page(None, window)
        return pages.feature(scope, visit.links, name, start, segment or None)


@routes.get("/monitors/{monitor}/review")
def review(visit: Visiting, monitor: str) -> str:
    with visit.warehouse.reading() as connection:
        return pages.model_review(visit.scope(connection, monitor), visit.links)


@routes.get("/monitors/{monitor}/findings.csv")
def findings(visit: Visiting, monitor: str, subject: Text = "") -> StreamingResponse:
    with visit.warehouse.reading() as connection:
        scope = visit.scope(connection, monitor)
        if scope.trimmed:  # a download may take its time, and cannot say that it was cut
            scope = scope.between(visit.first, visit.last)
        wanted = scope.monitor.subject_names.resolve(subject) if subject else None
    headers = {"Content-Disposition": f'attachment; filename="{scope.monitor.name}-findings.csv"'}
    lines = export.findings_csv(visit.warehouse, scope, wanted)
    return StreamingResponse(lines, headers=headers, media_type="text/csv")


@routes.get("/incidents/{number}")
def incident(visit: Visiting, number: int) -> str:
    with visit.warehouse.reading() as connection:
        return pages.incident(connection, visit.links, number, visit.may_read)


def anyone() -> MayRead:
    return lambda monitor: True


def create(
    warehouse: Callable[[], Warehouse],
    reader: Callable[..., MayRead] = anyone,
    login: Callable[[str], str] | None = None,
) -> FastAPI:
    """`reader` is a dependency that refuses strangers. `login` tells where to send one who was on the way to a page."""

    def admit(request: Request, may_read: Annotated[MayRead, Depends(reader)]) -> None:
        request.state.may_read = may_read

    def on_error(request: Request, error: Exception) -> Response:
        return error_page(request, error, Links(_root(request)), login)

    app = FastAPI(openapi_url=None, dependencies=[Depends(admit)])
    app.state.warehouse = warehouse
    app.include_router(routes)
    app.middleware("http")(_with_headers)
    for kind in (DriftError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, on_error)
    return app


async def _with_headers(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await proceed(request)
    response.headers["Content-Security-Policy"] = f"{content_security_policy()}; frame-ancestors 'self'"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cache-Control"] = "no-store"
    return response


def _root(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")
