"""CSV and TSV files, read by Arrow.

Every cell is read as text, so that no guess at a type can lose a row or a leading zero.
"""

import codecs
import re
from collections.abc import Iterator

import pyarrow as pa
from pyarrow import csv

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.dialect import detect_dialect
from drift_lib.sources.filler_rows import without_filler_rows
from drift_lib.sources.number_text import NumberNormalizer
from drift_lib.sources.parts import HEAD_ROWS, Chunk, Part, assemble, batch_rows, no_rows
from drift_lib.sources.stored_file import File
from drift_lib.sources.text_encoding import encoding_of, wrong_encoding
from drift_lib.sources.totals import without_totals

_MEGABYTE = 1 << 20
_HEAD_BYTES = _MEGABYTE // 2  # what the dialect is detected from; it holds a header of 5,000 long names
_BLOCK_BYTES = 2 * _MEGABYTE  # also the longest row; kept small because Arrow reads some dozens of blocks ahead
_CHUNK_BYTES = 48 * _MEGABYTE  # bounds the memory of a chunk whose cells are long
_NUL_SEARCH_LENGTH = 1000  # characters of the first line; UTF-16 has a NUL in every ASCII character
_TAIL_BYTES = 100  # enough to reach back past the blank lines at the end of a file
_NOT_CONTENT = ' \t"\x1a'  # the last is the end-of-file mark of DOS programs


class DelimitedPart(Part):
    """One CSV or TSV file."""

    typed = False

    def __init__(self, file: File, config: SourceConfig) -> None:
        self.file = file
        self.label = file.path
        self.has_header = config.column_names is None

        with file.reading(), file.open() as stream:
            first_bytes = stream.read(_HEAD_BYTES)
            self.encoding = encoding_of(file, first_bytes, config.encoding)
            head = self._decode(first_bytes)
        is_whole_file = len(first_bytes) < _HEAD_BYTES
        self.is_one_line = is_whole_file and not re.search(r"[\r\n]", head)
        if not is_whole_file:
            head = _without_partial_line(head)

        self._has_braces = "{" in head  # without them, its first rows hold no JSON
        self.dialect = detect_dialect(head, self.label, config)
        self.names = [name for name in self.dialect.header if name]
        self.normalizer = NumberNormalizer(
            self.label, self.dialect.delimiter, config.decimal, lambda: self._text_chunks(self.names)
        )

    def types(self) -> list[ColumnType | None]:
        return ["text" for _ in self.names]

    def read(self, columns: list[str], span: Span | None) -> Iterator[Chunk]:
        first_row = 0
        for text in self._text_chunks(columns):
            arrays = {name: self.normalizer.normalize(name, text.column(name)) for name in columns}
            yield Chunk(first_row, assemble(arrays, text.num_rows))
            first_row += text.num_rows

    def head(self, columns: list[str]) -> pa.RecordBatch:
        first = next(iter(self._blocks()), None) if self._has_braces else None
        return no_rows(columns) if first is None else first.select(columns)[:HEAD_ROWS]

    def _decode(self, first_bytes: bytes) -> str:
        try:
            # The decoder is incremental because the bytes may end in the middle of a character.
            head = codecs.getincrementaldecoder(self.encoding)().decode(first_bytes).removeprefix("\ufeff")
        except UnicodeError:
            raise self._wrong_encoding() from None
        first_line = head[:_NUL_SEARCH_LENGTH].partition("\n")[0]
        if "\0" in first_line:
            raise self._wrong_encoding()
        return head

    def _text_chunks(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """Join Arrow's small blocks into larger chunks, since each chunk has a fixed cost further on."""
        enough_rows = batch_rows(len(columns)) // 2  # half, because the last block overshoots
        blocks: list[pa.RecordBatch] = []
        rows = 0
        size = 0
        for all_columns in without_totals(lambda: map(without_filler_rows, self._blocks())):
            block = all_columns.select(columns)
            blocks.append(block)
            rows += block.num_rows
            size += block.get_total_buffer_size()
            if rows >= enough_rows or size >= _CHUNK_BYTES:
                yield _concatenate(blocks, rows)
                blocks = []
                rows = 0
                size = 0
        if rows:
            yield _concatenate(blocks, rows)

    def _blocks(self) -> Iterator[pa.RecordBatch]:
        if self.is_one_line and self.dialect.lines_before_data:
            return  # Arrow cannot skip a header that has no line end
        ragged_rows: list[csv.InvalidRow] = []
        last_cell = None
        with self.file.reading(), self.file.open() as stream:
            try:
                for block in self._arrow_reader(stream, ragged_rows):
                    if block.num_rows:
                        last_cell = block.columns[-1][-1].as_py()
                    yield block.rename_columns(self.names)
            except UnicodeError:
                raise self._wrong_encoding() from None
            except pa.ArrowInvalid as error:
                if explanation := self._explain(error, ragged_rows):
                    raise explanation from None
                if "Empty CSV" not in str(error):  # a header with no rows is no fault
                    raise
            # After a quote that is never closed, Arrow silently takes the rest of the file as one cell.
            if last_cell and last_cell.endswith("\n") and not self._ends_with_quote():
                raise UserError(f"{self.label} has a quotation mark that is never closed. Mend the file.")

    def _arrow_reader(self, stream: pa.NativeFile, ragged_rows: list[csv.InvalidRow]) -> csv.CSVStreamingReader:
        """Open Arrow's reader. At a row with the wrong number of cells, it adds that to `ragged_rows` and fails."""

        def skip_only_if_blank(row: csv.InvalidRow) -> str:
            if not row.text.strip(self.dialect.delimiter + _NOT_CONTENT):
                return "skip"
            ragged_rows.append(row)
            return "error"

        # Arrow knows the columns by their indexes, because their names may be empty or repeated.
        header = {str(index): name for index, name in enumerate(self.dialect.header)}
        read_options = csv.ReadOptions(
            use_threads=False,  # with threads, Arrow cannot give a faulty row's number
            block_size=_BLOCK_BYTES,
            skip_rows=self.dialect.lines_before_data,
            column_names=list(header),
            encoding=self.encoding,
        )
        parse_options = csv.ParseOptions(
            delimiter=self.dialect.delimiter, newlines_in_values=True, invalid_row_handler=skip_only_if_blank
        )
        convert_options = csv.ConvertOptions(
            column_types=dict.fromkeys(header, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            include_columns=[index for index, name in header.items() if name],
        )
        return csv.open_csv(stream, read_options, parse_options, convert_options)

    def _explain(self, error: pa.ArrowInvalid, ragged_rows: list[csv.InvalidRow]) -> UserError | None:
        if ragged_rows:
            row = ragged_rows[0]
            names = "the header" if self.has_header else "`column_names`"
            return UserError(
                f"{self.label}, row {row.number}, has {row.actual_columns} cells where {names} "
                f"has {len(self.dialect.header)}. If the file is cut short or has a footer, mend it; otherwise set "
                "`delimiter` or `skip_rows` under `source`."
            )
        if "UTF8" in str(error):
            return self._wrong_encoding()
        if "straddl" in str(error):  # Arrow's word for a row that is longer than a block
            return UserError(
                f"{self.label} has a quotation mark that is never closed, or a row longer than the limit of "
                f"{_BLOCK_BYTES // _MEGABYTE} MB. Mend the file."
            )
        return None

    def _ends_with_quote(self) -> bool:
        tail = b""
        with self.file.open() as stream:  # read through, because a compressed stream cannot seek
            while block := stream.read(_BLOCK_BYTES):
                tail = tail[-_TAIL_BYTES:] + block
        return tail.rstrip(b"\r\n\0").endswith(b'"')

    def _wrong_encoding(self) -> UserError:
        return wrong_encoding(self.label, self.encoding)


def _without_partial_line(head: str) -> str:
    last_line_end = head.rfind("\n")
    return head if last_line_end < 0 else head[: last_line_end + 1]


def _concatenate(blocks: list[pa.RecordBatch], rows: int) -> pa.RecordBatch:
    names = blocks[0].schema.names
    return assemble({name: pa.concat_arrays([block.column(name) for block in blocks]) for name in names}, rows)
