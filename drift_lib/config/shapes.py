"""What the sections' annotations expect at each place in a monitor file."""

from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from drift_lib.config.base import Section


def options(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return options(arguments[0])
    if origin in (Union, UnionType):
        return [option for argument in arguments for option in options(argument)]
    return [type(value) for value in arguments] if origin is Literal else [annotation]


def keys(allowed: list[Any]) -> dict[str, Any]:
    """The keys of whichever section is allowed, each with its pydantic field."""
    sections = [kind for kind in allowed if get_origin(kind) is None and isinstance(kind, type)]
    return next((_fields(section) for section in sections if issubclass(section, Section)), {})


def below(allowed: list[Any], step: str | int) -> list[Any]:
    """The types that are allowed under a key, or at a position in a list."""
    if isinstance(step, str) and (field := keys(allowed).get(step)):
        return options(field.annotation)
    containers, argument = ((dict,), 1) if isinstance(step, str) else ((tuple, list), 0)
    return [
        option for kind in allowed if get_origin(kind) in containers for option in options(get_args(kind)[argument])
    ]


@cache
def _fields(section: Any) -> dict[str, Any]:
    return {field.alias or name: field for name, field in section.model_fields.items()}
