"""What the reader sees when a request fails."""

import logging
from collections.abc import Callable
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from drift_lib.dashboard import pages
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.rendering import render
from drift_lib.errors import UserError
from drift_lib.warehouse.connection import NoWarehouse

log = logging.getLogger(__name__)


def error_page(request: Request, error: Exception, links: Links, login: Callable[[str], str] | None) -> Response:
    """`login` tells where to send a stranger who was on the way to a page."""
    if isinstance(error, NoWarehouse):
        status = HTTPStatus.OK if request.url.path == links.home() else HTTPStatus.NOT_FOUND
        return HTMLResponse(pages.no_monitors(links, str(error)), status)
    if login and _is_refused_browser(request, error):
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(login(wanted))
    code, text = _status_and_text(error)
    page = render("message", links=links, title="Nothing to show", text=text, onward=(links.home(), "All monitors"))
    return HTMLResponse(page, code)


def _is_refused_browser(request: Request, error: Exception) -> bool:
    refusals = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    is_refused = isinstance(error, HTTPException) and error.status_code in refusals
    return is_refused and "text/html" in request.headers.get("accept", "")


def _status_and_text(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, f"{error.detail}."
    if isinstance(error, RequestValidationError):
        problems = [f"`{problem['loc'][-1]}` in the address: {problem['msg']}." for problem in error.errors()]
        return HTTPStatus.BAD_REQUEST, " ".join(problems)
    if isinstance(error, pages.NotFound):
        return HTTPStatus.NOT_FOUND, str(error)
    if isinstance(error, UserError):
        return HTTPStatus.BAD_REQUEST, str(error)
    log.error("%s", error)
    return HTTPStatus.SERVICE_UNAVAILABLE, "The warehouse did not answer. The server's log says why."
