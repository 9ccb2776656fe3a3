"""Reading a monitor file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from drift_lib.config import shapes
from drift_lib.config.base import expand
from drift_lib.config.document import MAX_BYTES, Document, Place, Unreadable, read_document
from drift_lib.config.monitor import MonitorConfig
from drift_lib.config.problems import ConfigError, dotted, explain
from drift_lib.errors import UserError

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.I)
_RELATIVE_DATABASE = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///)(?![/$?]|\w*:|$)")


def load(path: str | Path) -> MonitorConfig:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UserError(f"{path} is larger than a monitor file may be ({MAX_BYTES:,} bytes). Is it the data?")
        document = read_document(content.decode("utf-8-sig"))
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Give the path of a monitor file.") from None
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text. Give the path of a monitor file, saved as UTF-8.") from None
    except Unreadable as error:
        raise ConfigError(f"{path}:{error.line}: {error}") from None
    return _validate(document, Path(os.path.abspath(path)).parent, str(path))


def parse(settings: Mapping[str, Any], folder: Path) -> MonitorConfig:
    """Check a monitor's settings. Relative paths are taken from `folder`."""
    return _validate(Document(settings), Path(os.path.abspath(folder)), None)


def _validate(document: Document, folder: Path, file: str | None) -> MonitorConfig:
    if not isinstance(document.value, Mapping):
        raise ConfigError(
            f"{file or 'This'} is not a monitor: it needs the keys name, source, timestamp and reference. "
            "`drift init DATA` writes one."
        )
    unset: list[tuple[Place, str]] = []
    settings = _prepared(document.value, [MonitorConfig], (), folder, unset)
    found = list(unset)
    try:
        config = MonitorConfig.model_validate(settings)
        if not found and not document.problems:
            return config
    except ValidationError as error:
        found += [problem for problem in explain(error, settings) if problem[0] not in dict(unset)]
    problems = [*document.problems, *((line_of(document, place), message) for place, message in found)]
    problems.sort(key=lambda problem: problem[0])
    raise ConfigError("\n".join(f"{file}:{line}: {message}" if file else message for line, message in problems))


def line_of(document: Document, place: Place) -> int:
    return document.lines.get(place) or (line_of(document, place[:-1]) if place else 1)


def _prepared(value: Any, allowed: list[Any], place: Place, folder: Path, unset: list[tuple[Place, str]]) -> Any:
    """A copy with variables expanded, paths made absolute, and each value of the type that its key expects."""
    if isinstance(value, Mapping):
        fields, prepared = shapes.keys(allowed), {}
        for key, member in ((str(key), member) for key, member in value.items()):
            field = fields.get(key)
            if field and member is None and not field.is_required():
                continue  # such as a `notify:` whose entries are all commented out
            if not (field and field.exclude):  # a secret is expanded only when it is used
                member = _prepared(member, shapes.below(allowed, key), (*place, key), folder, unset)
            prepared[key] = _anchored(member, (*place, key), folder) if field and isinstance(member, str) else member
        return prepared
    if isinstance(value, list | tuple):
        members = shapes.below(allowed, 0)
        return [_prepared(member, members, (*place, number), folder, unset) for number, member in enumerate(value)]
    if type(value) not in (str, int, float) and not isinstance(value, os.PathLike):
        return value
    try:
        return _typed(expand(str(value)), allowed)
    except UserError as error:
        unset.append((place, f"{dotted(place)}: {error}"))
        return value


def _typed(text: str, allowed: list[Any]) -> Any:
    if (int in allowed or float in allowed) and _NUMBER.fullmatch(text):
        number = float(text)
        return int(number) if int in allowed and number.is_integer() else number
    if float in allowed and text.lower() in (".inf", "+.inf", "-.inf"):
        return float(text.replace(".", ""))
    if bool in allowed and text.lower() in ("true", "false"):
        return text.lower() == "true"
    return text


def _anchored(text: str, place: Place, folder: Path) -> str:
    if place[-2:] == ("source", "url"):
        return _RELATIVE_DATABASE.sub(lambda found: f"{found[1]}{folder.as_posix()}/", text, count=1)
    if not text or "://" in text:
        return text
    if place[-2:] == ("source", "path") or place == ("suite",):
        return os.path.normpath(folder / os.path.expanduser(text))
    if place == ("ready", "marker"):
        return os.path.join(str(folder).replace("%", "%%"), os.path.expanduser(text))
    return text
