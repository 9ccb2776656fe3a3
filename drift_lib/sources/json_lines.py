"""JSON Lines files.

Arrow's reader is not used, because it refuses a key whose type changes, and drops the offsets of timestamps.
"""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from io import BufferedReader
from typing import Any

from pydantic_core import from_json

from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.cells import column_of, usual_type
from drift_lib.sources.names import MAX_COLUMNS, check_names
from drift_lib.sources.parts import Chunk, assemble
from drift_lib.sources.stored_file import File

_BLOCK_BYTES = 8 << 20  # small, because rows take many times more memory as Python objects than as text
_CACHED_FILES = 1024  # a few years of daily files


class JsonPart:
    """One JSON Lines file."""

    typed = True

    def __init__(self, file: File) -> None:
        self.file = file
        self.label = file.path
        self.key_types = _key_types(file)
        self.names = list(self.key_types)

    def types(self) -> list[ColumnType | None]:
        return list(self.key_types.values())

    def read(self, columns: list[str], span: Span | None) -> Iterator[Chunk]:
        first_row = 0
        for rows in _blocks(self.file):
            arrays = {name: column_of([row.get(name) for row in rows]) for name in columns}
            yield Chunk(first_row, assemble(arrays, len(rows)))
            first_row += len(rows)


@lru_cache(maxsize=_CACHED_FILES)
def _key_types(file: File) -> dict[str, ColumnType | None]:
    """Find every key and its type. This reads the whole file, since a row may leave out the keys that are null."""
    types: dict[str, ColumnType | None] = {}
    for rows in _blocks(file):
        for row in rows:
            if not row.keys() <= types.keys():
                types |= {key: None for key in row if key not in types}
                if len(types) > MAX_COLUMNS:
                    check_names(list(types), file.path)  # refuses the file before its keys fill the memory
        untyped_keys = [key for key, kind in types.items() if kind is None]
        for key in untyped_keys:
            types[key] = usual_type([row.get(key) for row in rows])
    return types


def _blocks(file: File) -> Iterator[list[dict[str, Any]]]:
    line_number = 0
    with file.reading(), BufferedReader(file.open()) as stream:
        while lines := stream.readlines(_BLOCK_BYTES):
            rows = []
            for line in lines:
                line_number += 1
                if content := line.removeprefix(BOM_UTF8).strip():
                    rows.append(_parse_row(content, file.path, line_number))
            yield rows


def _parse_row(line: bytes, path: str, line_number: int) -> dict[str, Any]:
    try:
        row = from_json(line)
    except ValueError:
        row = None
    if not isinstance(row, dict):
        raise UserError(
            f"{path}, line {line_number}, is not a whole JSON object. Export it again in UTF-8, one object to a line."
        )
    return row
