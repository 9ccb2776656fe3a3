"""JSON files, with one object to a line or with all rows in one value.

Arrow's reader is not used, because it refuses a key whose type changes, and drops the offsets of timestamps.
"""

from collections.abc import Iterator
from functools import lru_cache
from io import BufferedReader, TextIOWrapper
from itertools import islice

from pydantic_core import from_json

from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.cells import column_of, usual_type
from drift_lib.sources.json_document import Row, rows_of
from drift_lib.sources.names import MAX_COLUMNS, check_names
from drift_lib.sources.parts import Chunk, Part, assemble, batch_rows
from drift_lib.sources.request_logs import is_logged_request
from drift_lib.sources.stored_file import File
from drift_lib.sources.text_encoding import encoding_of, wrong_encoding

_BLOCK_BYTES = 8 << 20  # small, because rows take many times more memory as Python objects than as text
_CACHED_FILES = 1024  # a few years of daily files


class JsonPart(Part):
    """One JSON file."""

    typed = True

    def __init__(self, file: File, encoding: str) -> None:
        self.encoding = encoding
        self.file = file
        self.label = file.path
        self.key_types = _key_types(file, encoding)
        self.names = list(self.key_types)

    def types(self) -> list[ColumnType | None]:
        return list(self.key_types.values())

    def read(self, columns: list[str], span: Span | None) -> Iterator[Chunk]:
        first_row = 0
        for rows in _blocks(self.file, self.encoding):
            arrays = {name: column_of([row.get(name) for row in rows]) for name in columns}
            yield Chunk(first_row, assemble(arrays, len(rows)))
            first_row += len(rows)


@lru_cache(maxsize=_CACHED_FILES)
def _key_types(file: File, encoding: str) -> dict[str, ColumnType | None]:
    """Find every key and its type. This reads the whole file, since a row may leave out the keys that are null."""
    types: dict[str, ColumnType | None] = {}
    for rows in _blocks(file, encoding):
        for row in rows:
            if not row.keys() <= types.keys():
                types |= {key: None for key in row if key not in types}
                if len(types) > MAX_COLUMNS:
                    check_names(list(types), file.path)  # refuses the file before its keys fill the memory
        untyped_keys = [key for key, kind in types.items() if kind is None]
        for key in untyped_keys:
            types[key] = usual_type([row.get(key) for row in rows])
    return types


def _blocks(file: File, declared_encoding: str) -> Iterator[list[Row]]:
    with file.reading(), BufferedReader(file.open()) as stream:
        encoding = encoding_of(file, stream.peek(), declared_encoding)
        try:
            yield from _blocks_of_text(TextIOWrapper(stream, encoding), file)
        except UnicodeError:
            raise wrong_encoding(file.path, encoding) from None


def _blocks_of_text(text: TextIOWrapper, file: File) -> Iterator[list[Row]]:
    lines = text.readlines(_BLOCK_BYTES)
    if len(lines) == 1:  # a long line fills a block, and only the next shows whether it is the whole file
        lines += text.readlines(_BLOCK_BYTES)
    if _begin_one_value(lines):
        rows = _parse_document("".join(lines) + text.read(), file)
        block_rows = batch_rows(len(rows[0]) if rows else 0)
        for start in range(0, len(rows), block_rows):
            yield rows[start : start + block_rows]
        return
    lines_above = 0
    while lines:
        yield _parse_lines(lines, file.path, lines_above)
        lines_above += len(lines)
        lines = text.readlines(_BLOCK_BYTES)


def _content(text: str) -> str:
    return text.removeprefix("\ufeff").strip()


def _begin_one_value(lines: list[str]) -> bool:
    """Tell whether a file's first lines begin an array or an indented object, or are its only line."""
    first_two = list(islice(filter(None, map(_content, lines)), 2))
    if not first_two:
        return False
    return len(first_two) == 1 or first_two[0].startswith("[") or first_two[0] == "{"


def _parse_document(text: str, file: File) -> list[Row]:
    try:
        document = from_json(_content(text))
    except ValueError as error:
        raise UserError(
            f"{file.path} is cut short or not JSON ({error}). Export an array of objects, or one object to a line."
        ) from None
    return rows_of(document, file.path, may_wrap_rows=file.format == "json")


def _parse_lines(lines: list[str], path: str, lines_above: int) -> list[Row]:
    """In a log of requests, a malformed line is an empty row. It is counted as a malformed request further on."""
    numbered = enumerate(map(_content, lines), start=lines_above + 1)
    rows = {line_number: _parse_row(line) for line_number, line in numbered if line}
    malformed = [line_number for line_number, row in rows.items() if row is None]
    if malformed and not any(is_logged_request(row) for row in rows.values() if row):
        raise UserError(
            f"{path}, line {malformed[0]}, is not a whole JSON object. Export it again, one object to a line."
        )
    return [row or {} for row in rows.values()]


def _parse_row(line: str) -> Row | None:
    try:
        row = from_json(line)
    except ValueError:
        return None
    return row if isinstance(row, dict) else None
