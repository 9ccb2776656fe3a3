"""What is wrong with a monitor file, in plain words."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import reduce
from typing import Any

from pydantic import ValidationError

from drift_lib.config import shapes
from drift_lib.config.document import Place
from drift_lib.config.monitor import MonitorConfig
from drift_lib.errors import UserError, suggestion

_WORDING = {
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
    """Every problem of a monitor file, one on each line."""

    @property
    def problems(self) -> list[str]:
        return str(self).splitlines()


def dotted(place: Place) -> str:
    return "`" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".") + "`"


def explain(error: ValidationError, settings: Any) -> Iterator[tuple[Place, str]]:
    """Each problem and its place. Values are not repeated, as they may be secret."""
    faults = error.errors(include_url=False)
    unknown = [fault["loc"] for fault in faults if fault["type"] == "extra_forbidden"]
    meant = {(*place[:-1], key) for place in unknown for key in get_close_matches(str(place[-1]), _known(place), n=1)}
    inner = {fault["loc"][:depth] for fault in faults for depth in range(len(fault["loc"]))}
    told = set()
    for fault in faults:
        kind, place = fault["type"], _within(settings, fault["loc"])
        if kind == "extra_forbidden":
            yield place, f"{dotted(place)} is not a known key.{_hint(fault['loc'])}"
        elif kind == "missing":
            if fault["loc"] not in meant:
                yield place, f"{dotted((*place, fault['loc'][-1]))} is missing."
        elif kind == "value_error":
            for reason in fault["msg"].removeprefix("Value error, ").rstrip(".").split("; " if not place else "\n"):
                yield (place, f"{dotted(place)}: {reason}.") if place else (_subject(reason, settings), f"{reason}.")
        elif place not in told and not (kind == "too_short" and fault["loc"] in inner):
            told.add(place)  # a union reports each of its members
            wording = _WORDING.get(kind) or re.sub(r"^(Input|String) ", "", fault["msg"])
            if kind == "literal_error":
                choices = re.findall(r"'(\w+)'", fault["msg"])
                yield place, f"{dotted(place)} {wording}.{suggestion(str(fault['input']), choices)}"
            else:
                yield place, f"{dotted(place)} {'has no value' if fault['input'] is None else wording}."


def _within(settings: Any, location: Place) -> Place:
    """The steps of pydantic's location that are in the file. It adds some for unions and short forms."""
    place = []
    for step in location:
        if step in (range(len(settings)) if isinstance(settings, list) else settings if type(settings) is dict else ()):
            place.append(step)
            settings = settings[step]
    return tuple(place)


def _known(place: Place) -> list[str]:
    return list(shapes.keys(reduce(shapes.below, place[:-1], [MonitorConfig])))


def _hint(place: Place) -> str:
    key, known = str(place[-1]), _known(place)
    if len(place) > 1 and key in shapes.keys([MonitorConfig]):
        return " It belongs at the top level: remove its indentation."
    for section in shapes.keys([MonitorConfig]) if len(place) == 1 else ():
        if key in _known((section, key)):
            return f" It belongs under `{section}`."
    return suggestion(key.lower(), known) or (f" The keys here are {', '.join(known)}." if known else "")


def _subject(reason: str, settings: dict[str, Any]) -> Place:
    """The key to point at for a problem that lies between several."""
    words = [*re.findall(r"`(\w+)`", reason), *re.findall(r"layer|label|redact", reason)]
    return next(((key,) for word in words for key in settings if key.startswith(word)), ())
