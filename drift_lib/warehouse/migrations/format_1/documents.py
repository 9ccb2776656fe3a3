"""Reading packed values of format 1, and writing those of format 2, as plain documents."""

import json
import zlib
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

_TAG = "\x00"
_LENGTH_BYTES = 4
_NEW_FORMAT = b"\x02"
_COMPRESSION = 1


@dataclass
class Record:
    """An instance of a stored class. `contents` are its fields by name, or for a named tuple, in order."""

    name: str
    contents: Any


@dataclass
class Array:
    dtype: str
    shape: list[int]
    data: bytes


def read(packed: bytes) -> Any:
    raw = zlib.decompress(packed[1:])
    position = _LENGTH_BYTES + int.from_bytes(raw[:_LENGTH_BYTES], "little")

    def build(item: dict[str, Any]) -> Any:
        nonlocal position
        if not isinstance(item.get(_TAG), list):
            return item
        name, *parts = item[_TAG]
        if name != "array":
            return Record(name, parts[0])
        dtype, shape = parts
        start = position
        position += np.dtype(dtype).itemsize * prod(shape)
        return Array(dtype, shape, raw[start:position])

    return json.loads(raw[_LENGTH_BYTES:position], object_hook=build)


def write(value: Any) -> bytes:
    arrays: list[bytes] = []
    document = json.dumps(_describe(value, arrays), separators=(",", ":")).encode()
    length = len(document).to_bytes(_LENGTH_BYTES, "little")
    return _NEW_FORMAT + zlib.compress(b"".join([length, document, *arrays]), _COMPRESSION)


def renamed(fields: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    return {new_names.get(name, name): value for name, value in fields.items()}


def _describe(item: Any, arrays: list[bytes]) -> Any:
    """A named tuple stands for the stored class of the same name."""
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, Array):
        arrays.append(item.data)
        return {_TAG: ["array", item.dtype, item.shape]}
    if isinstance(item, Record):
        return {_TAG: [item.name, _describe(item.contents, arrays)]}
    if hasattr(item, "_fields"):
        contents = item.to_stored() if hasattr(item, "to_stored") else list(item)
        return _describe(Record(type(item).__name__, contents), arrays)
    if not isinstance(item, dict):
        return [_describe(member, arrays) for member in item]
    if all(isinstance(key, str) for key in item):
        return {key: _describe(value, arrays) for key, value in item.items()}
    return _describe(Record("dict", list(item.items())), arrays)
