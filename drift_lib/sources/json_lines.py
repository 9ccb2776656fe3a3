"""JSON Lines files. Arrow's reader is not used: it refuses a key whose type changes, and drops offsets from times."""

from collections.abc import Iterator
from functools import lru_cache
from io import BufferedReader
from typing import Any

from pydantic_core import from_json

from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.cells import column_of, usual_type
from drift_lib.sources.listing import File
from drift_lib.sources.names import MAX_COLUMNS, check_names
from drift_lib.sources.scan import Chunks, assemble

_BLOCK = 8 << 20


class JsonPart:
    typed = True

    def __init__(self, file: File) -> None:
        self.file, self.label = file, file.path
        self.keys = _keys(file)
        self.names = list(self.keys)

    def types(self) -> list[ColumnType | None]:
        return list(self.keys.values())

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        first = 0
        for rows in _blocks(self.file):
            yield first, assemble({name: column_of([row.get(name) for row in rows]) for name in columns}, len(rows))
            first += len(rows)


@lru_cache(maxsize=1024)
def _keys(file: File) -> dict[str, ColumnType | None]:
    """Every key of the file, since a row may leave out those that are null."""
    keys: dict[str, ColumnType | None] = {}
    for rows in _blocks(file):
        for row in rows:
            if not row.keys() <= keys.keys():
                keys |= {key: None for key in row if key not in keys}
                if len(keys) > MAX_COLUMNS:
                    check_names(list(keys), file.path)
        keys |= {key: usual_type([row.get(key) for row in rows]) for key, kind in keys.items() if not kind}
    return keys


def _blocks(file: File) -> Iterator[list[dict[str, Any]]]:
    number = 0
    with file.reading(), BufferedReader(file.open()) as stream:
        while lines := stream.readlines(_BLOCK):
            rows = []
            for line in lines:
                number += 1
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    rows.append(_row(line, file.path, number))
            yield rows


def _row(line: bytes, path: str, number: int) -> dict[str, Any]:
    try:
        row = from_json(line)
    except ValueError:
        row = None
    if not isinstance(row, dict):
        raise UserError(
            f"{path}, line {number}, is not a whole JSON object. Export it again in UTF-8, one object to a line."
        )
    return row
