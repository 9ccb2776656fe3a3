"""Marking the classes that `packing` may store. This module loads without NumPy, which `drift --help` must avoid."""

from typing import Any, TypeVar

STORED_CLASSES: dict[str, Any] = {}
Class = TypeVar("Class", bound=type)


def stored(cls: Class) -> Class:
    """Let a dataclass or a named tuple be packed.

    Its name is then part of the format, and so are a dataclass's field names and a named tuple's field order.
    A class may choose a shorter form, with the methods `to_stored` and `from_stored`.
    """
    known = STORED_CLASSES.setdefault(cls.__name__, cls)
    assert known.__module__ == cls.__module__, f"two stored classes are named {cls.__name__}"
    return cls
