"""The stored form of profiles, references, measurements, the judge's state and the facts of incidents.

It is one byte of format version, and then zlib of three parts: the length of a JSON document, that document, and
the raw bytes of the arrays that it points to. Only classes marked `@stored` are built from it. There are no pickles.
"""

import hashlib
import json
import zlib
from dataclasses import fields
from typing import Any

import numpy as np

from drift_lib.errors import UserError
from drift_lib.records import STORED_CLASSES, stored_class

FORMAT = 2
_TAG = "\x00"  # the only key of a JSON object that stands for an array, a record, or a dict with keys of any type
_LENGTH_BYTES = 4
_COMPRESSION = 1  # zlib's fastest level
_JSON_SCALARS = {str, int, float, bool, type(None)}
_FINGERPRINT_PREFIX = b"\x01"  # fingerprints are stored and compared, so what is hashed must never change
_FINGERPRINT_DIGITS = 12


def pack(value: Any) -> bytes:
    return bytes([FORMAT]) + _compressed(value)


def unpack(packed: bytes) -> Any:
    """Plain tuples come back as lists."""
    if packed[0] > FORMAT:
        raise UserError("The warehouse was written by a newer Drift Playbook. Upgrade this one to read it.")
    raw = bytearray(zlib.decompress(packed[1:]))
    position = _LENGTH_BYTES + int.from_bytes(raw[:_LENGTH_BYTES], "little")

    def build(item: dict[str, Any]) -> Any:
        nonlocal position
        if not isinstance(item.get(_TAG), list):
            return item
        name, *parts = item[_TAG]
        if name != "array":
            return _record(name, parts[0])
        dtype, shape = parts
        array = np.frombuffer(raw, dtype, int(np.prod(shape)), position).reshape(shape)
        position += array.nbytes
        return array.copy()

    return json.loads(raw[_LENGTH_BYTES:position], object_hook=build)


def fingerprint(*parts: Any) -> str:
    """A short digest of anything that can be packed."""
    return hashlib.sha256(_FINGERPRINT_PREFIX + _compressed(parts)).hexdigest()[:_FINGERPRINT_DIGITS]


def _compressed(value: Any) -> bytes:
    arrays: list[bytes] = []
    document = json.dumps(_describe(value, arrays), separators=(",", ":"), check_circular=False).encode()
    length = len(document).to_bytes(_LENGTH_BYTES, "little")
    return zlib.compress(b"".join([length, document, *arrays]), _COMPRESSION)


def _describe(item: Any, arrays: list[bytes]) -> Any:
    """An item as JSON. The bytes of its arrays are appended to `arrays`."""
    kind = type(item)
    if kind in _JSON_SCALARS:
        return item
    if kind is list or kind is tuple:
        return _describe_each(item, arrays)
    if STORED_CLASSES.get(kind.__name__) is kind:
        return {_TAG: [kind.__name__, _contents(item, arrays)]}
    if isinstance(item, dict):
        if all(type(key) is str for key in item):
            return {key: _describe(value, arrays) for key, value in item.items()}
        return {_TAG: ["dict", _describe_each(item.items(), arrays)]}
    if isinstance(item, np.ndarray):
        little_endian = item.dtype.newbyteorder("<")
        arrays.append(item.astype(little_endian, copy=False).tobytes())
        return {_TAG: ["array", little_endian.str, item.shape]}
    if isinstance(item, np.generic):
        return item.item()
    raise TypeError(f"{kind.__name__} is not marked @stored")


def _describe_each(items: Any, arrays: list[bytes]) -> list[Any]:
    return [item if type(item) in _JSON_SCALARS else _describe(item, arrays) for item in items]


def _contents(record: Any, arrays: list[bytes]) -> Any:
    if hasattr(record, "to_stored"):
        return _describe(record.to_stored(), arrays)
    if isinstance(record, tuple):
        return _describe_each(record, arrays)
    return {field.name: _describe(getattr(record, field.name), arrays) for field in fields(record)}


def _record(name: str, contents: Any) -> Any:
    if name == "dict":
        return dict(contents)
    cls = stored_class(name)
    if hasattr(cls, "from_stored"):
        return cls.from_stored(contents)
    return cls(*contents) if isinstance(contents, list) else cls(**contents)
