"""The dashboard's routes. All of them only read, and all of them ask who is reading."""

import logging
from collections.abc import Awaitable, Callable
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse
from starlette.exceptions import HTTPException

from drift_lib.dashboard import export, pages
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.pages import MayRead, NotFound
from drift_lib.dashboard.rendering import policy, render
from drift_lib.dashboard.scope import Scope
from drift_lib.errors import DriftError, UserError
from drift_lib.warehouse import Warehouse
from drift_lib.warehouse.connection import NoWarehouse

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
        self.range = first, last, windows
        given = zip(("from", "to", "windows"), self.range, strict=True)
        self.links = Links(_root(request), tuple((key, value) for key, value in given if value))

    def scope(self, connection: sa.Connection, monitor: str) -> Scope:
        return pages.find(connection, monitor, self.may_read).for_a_page(*self.range).checked()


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
        scope, start = visit.scope(connection, monitor), None
        if window:
            start = scope.between(window, window).checked().windows[-1]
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
            scope = scope.between(*visit.range[:2])
    saved = {"Content-Disposition": f'attachment; filename="{scope.name}-findings.csv"'}
    return StreamingResponse(export.findings_csv(visit.warehouse, scope, subject or None), 200, saved, "text/csv")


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

    app = FastAPI(openapi_url=None, dependencies=[Depends(admit)])
    app.state.warehouse, app.state.login = warehouse, login
    app.include_router(routes)
    app.middleware("http")(_with_headers)
    for kind in (DriftError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _trouble)
    return app


async def _with_headers(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await proceed(request)
    response.headers["Content-Security-Policy"] = f"{policy()}; frame-ancestors 'self'"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cache-Control"] = "no-store"
    return response


def _trouble(request: Request, error: Exception) -> Response:
    links, login = Links(_root(request)), request.app.state.login
    if isinstance(error, NoWarehouse):
        return HTMLResponse(pages.no_monitors(links, str(error)), 200 if request.url.path == links.home() else 404)
    if isinstance(error, HTTPException):
        if login and error.status_code in (401, 403) and "text/html" in request.headers.get("accept", ""):
            return RedirectResponse(login(f"{request.url.path}?{request.url.query}".rstrip("?")))
        status, text = error.status_code, f"{error.detail}."
    elif isinstance(error, RequestValidationError):
        status, text = 400, " ".join(f"`{each['loc'][-1]}` in the address: {each['msg']}." for each in error.errors())
    elif isinstance(error, UserError):
        status, text = 404 if isinstance(error, NotFound) else 400, str(error)
    else:
        logging.getLogger(__name__).error("%s", error)
        status, text = 503, "The warehouse did not answer. The server's log says why."
    page = render("message", links=links, title="Nothing to show", text=text, onward=(links.home(), "All monitors"))
    return HTMLResponse(page, status)


def _root(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")
