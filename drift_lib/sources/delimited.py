"""CSV and TSV files. Every cell is read as text, so no guess at a type can lose a row or a leading zero."""

import codecs
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.layout import find_layout
from drift_lib.sources.listing import File
from drift_lib.sources.numerals import Numerals
from drift_lib.sources.scan import Chunks, assemble, batch_rows
from drift_lib.values import from_texts

_HEAD = 1 << 19
_BLOCK = 1 << 21  # also the longest row; Arrow reads some dozens of blocks ahead
_BATCH_BYTES = 48 << 20


class DelimitedPart:
    typed = False

    def __init__(self, file: File, config: SourceConfig) -> None:
        self.file, self.label, self.encoding = file, file.path, config.encoding
        self.layout = find_layout(self._head(), self.label, config.delimiter, config.skip_rows)
        self.places = [place for place, name in enumerate(self.layout.header) if name]
        self.names = [self.layout.header[place] for place in self.places]
        self.numerals = Numerals(self.label, self.layout.delimiter, config.decimal, lambda: self._chunks(self.names))

    def types(self) -> list[ColumnType | None]:
        return ["text" for _ in self.names]

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        first = 0
        for chunk in self._chunks(columns):
            cells = {name: self.numerals.plain(name, chunk.column(name)) for name in columns}
            yield first, assemble(cells, chunk.num_rows)
            first += chunk.num_rows

    def _head(self) -> str:
        with self.file.reading(), self.file.open() as stream:
            start = stream.read(_HEAD)
        try:
            head = codecs.getincrementaldecoder(self.encoding)().decode(start).removeprefix("\ufeff")
        except UnicodeError:
            raise self._wrong_encoding() from None
        if "\0" in head[:1000].partition("\n")[0]:
            raise self._wrong_encoding()
        self.only_header = len(start) < _HEAD and not re.search(r"[\r\n]", head)
        return head if len(start) < _HEAD else head[: head.rfind("\n") + 1] or head

    def _chunks(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        held: list[pa.RecordBatch] = []
        rows = size = 0
        for block in self._blocks():
            block = self._without_filler(block)
            held.append(block.select(columns))
            rows, size = rows + block.num_rows, size + held[-1].get_total_buffer_size()
            if rows >= batch_rows(len(columns)) // 2 or size >= _BATCH_BYTES:
                yield _joined(held, rows)
                held, rows, size = [], 0, 0
        if rows:
            yield _joined(held, rows)

    def _blocks(self) -> Iterator[pa.RecordBatch]:
        if self.only_header:
            return
        delimiter, skipped, header = self.layout
        names = [str(place) for place in range(len(header))]
        faults = []

        def judge(row: csv.InvalidRow) -> str:
            if not row.text.strip(f'{delimiter} \t\x1a"'):
                return "skip"
            faults.append(row)
            return "error"

        reading = csv.ReadOptions(
            use_threads=False, block_size=_BLOCK, skip_rows=skipped, column_names=names, encoding=self.encoding
        )
        parsing = csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge)
        converting = csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            include_columns=[names[place] for place in self.places],
        )
        last = None
        with self.file.reading(), self.file.open() as stream:
            try:
                for block in csv.open_csv(stream, reading, parsing, converting):
                    last = block.columns[-1][-1].as_py() if block.num_rows else last
                    yield block.rename_columns(self.names)
            except UnicodeError:
                raise self._wrong_encoding() from None
            except pa.ArrowInvalid as error:
                if faults:
                    raise UserError(
                        f"{self.label}, row {faults[0].number}, has {faults[0].actual_columns} cells where the header "
                        f"has {len(header)}. If the file is cut short or has a footer, mend it; otherwise set "
                        "`delimiter` or `skip_rows` under `source`."
                    ) from None
                if "UTF8" in str(error):
                    raise self._wrong_encoding() from None
                if "straddl" in str(error):
                    raise self._open_quote(f", or a row longer than the limit of {_BLOCK >> 20} MB") from None
                if "Empty CSV" not in str(error):
                    raise
        if last and last.endswith("\n") and not self._ends_in_quote():
            raise self._open_quote()  # Arrow takes all that follows it as one cell

    def _ends_in_quote(self) -> bool:
        tail = b""
        with self.file.open() as stream:
            while block := stream.read(_BLOCK):
                tail = tail[-100:] + block
        return tail.rstrip(b"\r\n\0").endswith(b'"')

    def _without_filler(self, block: pa.RecordBatch) -> pa.RecordBatch:
        """Less the rows that are no data: a spreadsheet's empty ones, and the header again where files were joined."""
        if block.num_columns == 1:
            return block
        blank = repeated = None
        for name, column in zip(from_texts(self.names), block.columns, strict=True):
            is_null, is_name = column.is_null(), pc.and_kleene(column.is_valid(), pc.equal(column, name))
            blank = is_null if blank is None else pc.and_(blank, is_null)
            repeated = is_name if repeated is None else pc.and_(repeated, is_name)
            if self.names[0].isdigit():
                repeated = blank  # a row may well equal names that are numbers
            if not blank.true_count and not repeated.true_count:
                return block
        return block.filter(pc.invert(pc.or_(blank, repeated)))

    def _wrong_encoding(self) -> UserError:
        return UserError(
            f"{self.label} is not {self.encoding} text. Save it as UTF-8, or give its `encoding` under `source`, "
            "such as cp1252 or utf-16."
        )

    def _open_quote(self, otherwise: str = "") -> UserError:
        return UserError(f"{self.label} has a quotation mark that is never closed{otherwise}. Mend the file.")


def _joined(blocks: list[pa.RecordBatch], rows: int) -> pa.RecordBatch:
    names = blocks[0].schema.names
    return assemble({name: pa.concat_arrays([block.column(name) for block in blocks]) for name in names}, rows)
