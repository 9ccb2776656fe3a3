"""Looking up, in the annotations of the config classes, which types each key of a monitor file allows."""

from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from drift_lib.config.base import Section


def plain_types(annotation: Any) -> list[Any]:
    """List the types that an annotation allows: `Literal["a"] | int` gives `str` and `int`."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        return plain_types(arguments[0])
    if origin in (Union, UnionType):
        return [plain for argument in arguments for plain in plain_types(argument)]
    if origin is Literal:
        return [type(value) for value in arguments]
    return [annotation]


def section_fields(allowed_types: list[Any]) -> dict[str, FieldInfo]:
    """Return the fields of the first section among these types, by their keys in the file."""
    for allowed in allowed_types:
        if get_origin(allowed) is None and isinstance(allowed, type) and issubclass(allowed, Section):
            return _fields_by_key(allowed)
    return {}


def member_types(allowed_types: list[Any], key_or_index: str | int) -> list[Any]:
    """Given the types allowed for a value, list those allowed under one of its keys or at one of its indexes."""
    is_key = isinstance(key_or_index, str)
    if is_key and (field := section_fields(allowed_types).get(str(key_or_index))):
        return plain_types(field.annotation)
    types = []
    for allowed in allowed_types:
        if is_key and get_origin(allowed) is dict:
            types += plain_types(get_args(allowed)[1])
        elif not is_key and get_origin(allowed) in (tuple, list):
            types += plain_types(get_args(allowed)[0])
    return types


@cache
def _fields_by_key(section: Any) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in section.model_fields.items()}
