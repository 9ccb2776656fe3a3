"""Templates into HTML. Every value is escaped, and a page may run or load nothing but its own style and script."""

import base64
import hashlib
import shlex
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from drift_lib import wording
from drift_lib.dashboard import charts
from drift_lib.dashboard.links import anchor
from drift_lib.incidents.messages import headline


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(**values)


@cache
def policy() -> str:
    """The Content-Security-Policy. It is in the page too, so that it holds for a report that is opened as a file."""
    style, script = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in _assets())
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:;"
        " base-uri 'none'; form-action 'self'"
    )


def _assets() -> list[str]:
    return [(files(__package__) / "templates" / name).read_text("utf-8") for name in ("style.css", "copy.js")]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    style, script = map(Markup, _assets())
    words = (wording.amount, wording.percent, wording.where, wording.change, wording.explanation)
    environment.globals.update({each.__name__: each for each in (*words, charts.measure, headline, anchor)})
    environment.globals.update(shell=shlex.join, style=style, script=script, policy=policy())
    environment.filters["arrows"] = lambda text: text.replace(" -> ", " → ")
    return environment
