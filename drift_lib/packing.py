"""The stored form of profiles, references, measurements and the judge's state.

One byte of format version, then zlib of: the length of a JSON document, that document, and the raw bytes of the
arrays that it points to. Only classes marked `@stored` are ever built from it. There are no pickles.
"""

import json
import zlib
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from drift_lib.errors import UserError

FORMAT = 1
_TAG = "\x00"  # the key that marks an array or an object
_CLASSES: dict[str, type] = {}
Class = TypeVar("Class", bound=type)


def stored(cls: Class) -> Class:
    """Let a dataclass be packed. Its name and its fields' names are then part of the format."""
    known = _CLASSES.setdefault(cls.__name__, cls)
    assert known.__module__ == cls.__module__, f"two stored classes are named {cls.__name__}"
    return cls


def pack(value: Any) -> bytes:
    buffers: list[bytes] = []

    def describe(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, np.ndarray):
            buffers.append(item.astype(item.dtype.newbyteorder("<"), copy=False).tobytes())
            return {_TAG: ["array", item.dtype.newbyteorder("<").str, item.shape]}
        return {_TAG: [type(item).__name__, {field.name: getattr(item, field.name) for field in fields(item)}]}

    document = json.dumps(value, default=describe, separators=(",", ":")).encode()
    return bytes([FORMAT]) + zlib.compress(b"".join([len(document).to_bytes(4, "little"), document, *buffers]), 1)


def unpack(packed: bytes) -> Any:
    """Tuples come back as lists."""
    if packed[0] > FORMAT:
        raise UserError("The warehouse was written by a newer Drift Playbook. Upgrade this one to read it.")
    raw = bytearray(zlib.decompress(packed[1:]))
    position = 4 + int.from_bytes(raw[:4], "little")

    def build(item: dict[str, Any]) -> Any:
        nonlocal position
        if not isinstance(item.get(_TAG), list):
            return item
        name, *parts = item[_TAG]
        if name != "array":
            return _CLASSES[name](**parts[0])
        array = np.frombuffer(raw, parts[0], int(np.prod(parts[1])), position).reshape(parts[1])
        position += array.nbytes
        return array.copy()

    return json.loads(raw[4:position], object_hook=build)
