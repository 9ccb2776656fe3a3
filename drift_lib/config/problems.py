"""Rewording pydantic's errors about a monitor file for the person who wrote it."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from drift_lib.config import shapes
from drift_lib.config.document import Place
from drift_lib.config.monitor import Inconsistent, MonitorConfig
from drift_lib.errors import UserError, suggestion

_WORDING_BY_ERROR_TYPE = {
    "model_type": "should be a section of keys and values",
    "dict_type": "should be a section of keys and values",
    "tuple_type": "should be a list, such as [a, b]",
    "list_type": "should be a list, such as [a, b]",
    "string_type": "should be one name or text",
    "float_parsing": "should be a number",
    "float_type": "should be a number",
    "int_parsing": "should be a whole number",
    "int_from_float": "should be a whole number",
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "too_short": "should not be empty",
    "string_pattern_mismatch": "should be up to 100 letters, digits, dots, dashes or underscores",
}


class ConfigError(UserError):
    """Its message lists every problem of a monitor file, one on each line."""

    @property
    def problems(self) -> list[str]:
        return str(self).splitlines()


class KeyProblem(NamedTuple):
    path: Place
    message: str


def dotted(path: Place) -> str:
    """Write a key's path for a message, such as `notify[0].url`."""
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in path]
    return "`" + "".join(steps).lstrip(".") + "`"


def explain(error: ValidationError, settings: Any) -> Iterator[KeyProblem]:
    """Yield each problem once. No value is repeated in a message, since it may be a secret."""
    has_type_problem = set()
    for details in _without_consequences(error.errors(include_url=False)):
        location = details["loc"]
        path = path_in_file(settings, location)
        if details["type"] == "extra_forbidden":
            yield KeyProblem(path, f"{dotted(path)} is not a known key.{_unknown_key_hint(location)}")
        elif details["type"] == "missing":
            yield KeyProblem(path, f"{dotted((*path, location[-1]))} is missing.")
        elif details["type"] == "value_error":
            yield from _validator_problems(details["ctx"]["error"], path)
        elif path not in has_type_problem:  # pydantic reports a value once for each member of a union
            has_type_problem.add(path)
            yield KeyProblem(path, _type_message(details, path))


def _without_consequences(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Leave out the errors that will go away when another is mended."""
    misspelt = set()
    around_errors = set()
    for details in errors:
        location = details["loc"]
        around_errors |= {location[:depth] for depth in range(len(location))}
        if details["type"] == "extra_forbidden":
            section = location[:-1]
            for intended_key in get_close_matches(str(location[-1]), keys_of(section), n=1):
                misspelt.add((*section, intended_key))

    def is_consequence(details: ErrorDetails) -> bool:
        if details["type"] == "missing":
            return details["loc"] in misspelt
        # Pydantic calls a list too short when its items are wrong.
        return details["type"] == "too_short" and details["loc"] in around_errors

    return [details for details in errors if not is_consequence(details)]


def _validator_problems(error: ValueError, path: Place) -> Iterator[KeyProblem]:
    """Reword what one of our own validators raised. That of a single key gives each reason on a line."""
    if isinstance(error, Inconsistent):
        for key, reason in error.conflicts:
            yield KeyProblem((key,), f"{reason}.")
    else:
        for reason in str(error).rstrip(".").split("\n"):
            yield KeyProblem(path, f"{dotted(path)}: {reason}.")


def _type_message(details: ErrorDetails, path: Place) -> str:
    wording = _WORDING_BY_ERROR_TYPE.get(details["type"]) or re.sub(r"^(Input|String) ", "", details["msg"])
    if details["type"] == "literal_error":
        choices = re.findall(r"'(\w+)'", details["msg"])
        return f"{dotted(path)} {wording}.{suggestion(str(details['input']), choices)}"
    if details["input"] is None:
        return f"{dotted(path)} has no value."
    return f"{dotted(path)} {wording}."


def path_in_file(settings: Any, location: Place) -> Place:
    """Keep the steps of pydantic's location that are in the file. Pydantic adds others for unions and short forms."""
    path = []
    value = settings
    for step in location:
        is_index = isinstance(value, list) and step in range(len(value))
        is_key = isinstance(value, dict) and step in value
        if is_index or is_key:
            path.append(step)
            value = value[step]
    return tuple(path)


def keys_of(section: Place) -> list[str]:
    """List the keys that a section may have. The empty path stands for the top level."""
    allowed_types: list[Any] = [MonitorConfig]
    for step in section:
        allowed_types = shapes.member_types(allowed_types, step)
    return list(shapes.section_fields(allowed_types))


def _unknown_key_hint(location: Place) -> str:
    key = str(location[-1])
    section = location[:-1]
    top_level_keys = keys_of(())
    if section and key in top_level_keys:
        return " It belongs at the top level: remove its indentation."
    if not section:
        for other_section in top_level_keys:
            if key in keys_of((other_section,)):
                return f" It belongs under `{other_section}`."
    known_keys = keys_of(section)
    if not known_keys:
        return ""
    return suggestion(key.lower(), known_keys) or f" The keys here are {', '.join(known_keys)}."
