"""A file, a folder or a glob as one source."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from zlib import crc32

import numpy as np
import pyarrow as pa

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.base import MICROS_PER_SECOND, UNDATED, Clock
from drift_lib.sources.dated_folders import DatedFolders
from drift_lib.sources.listing import list_files
from drift_lib.sources.names import match
from drift_lib.sources.parquet import ParquetPart
from drift_lib.sources.partitions import partition_values
from drift_lib.sources.parts import Chunk, Part, assemble
from drift_lib.sources.scan import Scan, enclosing_span
from drift_lib.sources.side_files import SideFiles
from drift_lib.sources.stored_file import File
from drift_lib.values import from_numpy, from_texts

_SCHEMA_FILES = 50  # opening every file of a large folder would be slow, so `columns` opens this many, evenly spread
_ROWS_PER_FILE = 1 << 30  # the room that each file has in the numbering of rows
_STAMP_LENGTH = 32  # hexadecimal digits: 128 bits make a collision negligible


class PartitionedPart(Part):
    """A file, with the values of its key=value folders as further columns."""

    def __init__(self, part: Part, relative_path: str) -> None:
        self.part = part
        self.label = part.label
        self.typed = part.typed
        # Each file numbers its rows from its own start, so that a sample does not take the same rows of every file.
        self.row_offset = crc32(relative_path.encode()) * _ROWS_PER_FILE
        folder_values = partition_values(relative_path)
        also_in_file = match(folder_values, part.names)
        self.folder_values = {key: value for key, value in folder_values.items() if key not in also_in_file}
        self.names = [*part.names, *self.folder_values]

    def types(self) -> list[ColumnType | None]:
        folder_types: list[ColumnType | None] = ["text" for _ in self.folder_values]
        return self.part.types() + folder_types

    def read(self, columns: list[str], span: Span | None) -> Iterator[Chunk]:
        file_columns = [name for name in columns if name not in self.folder_values]
        for first_row, data in self.part.read(file_columns, span):
            arrays = {name: self._column(data, name) for name in columns}
            yield Chunk(self.row_offset + first_row, assemble(arrays, data.num_rows))

    def head(self, columns: list[str]) -> pa.RecordBatch:
        return self.part.head([name for name in columns if name not in self.folder_values])

    def _column(self, data: pa.RecordBatch, name: str) -> pa.Array:
        if name not in self.folder_values:
            return data.column(name)
        value = self.folder_values[name]
        if value is None:
            return pa.nulls(data.num_rows, pa.string())
        return pa.DictionaryArray.from_arrays(from_numpy(np.zeros(data.num_rows, np.int32)), from_texts([value]))


class FileSource(Scan):
    def __init__(self, config: SourceConfig, clock: Clock | None, key: Sequence[str]) -> None:
        super().__init__(config, clock, key)
        self.config = config
        self._list()  # refuses a wrong path at once
        self.side_files = SideFiles(self._open)
        self.folders = DatedFolders(config, clock, self._span_of_rows)

    def parts(self, span: Span | None) -> Iterator[Part]:
        return self._open_all(self._files(span))

    def schema_parts(self) -> Iterable[Part]:
        files = self._files(None)
        indexes = np.linspace(0, len(files) - 1, min(len(files), _SCHEMA_FILES)).round().astype(int)
        parts = list(self._open_all(files[index] for index in indexes))
        if not parts:
            raise UserError(f"{files[0].path} is empty. Export it again.")
        return parts

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        """Without `updated_at`, fingerprint the name, size and modification time of each window's files."""
        if self.updated_at or not windows:
            return super().stamps(windows)
        digests = [sha256() for _ in windows]
        files = self._candidates(enclosing_span(windows))
        for file, indexes in self.folders.windows_by_file(files, windows).items():
            parquet = self._open_parquet(file) if file.format == "parquet" else None
            for index in indexes:
                if parquet is None or parquet.may_hold(windows[index]):
                    digests[index].update(f"{file.relative_path} {file.size} {file.modified}\n".encode())
        return [digest.hexdigest()[:_STAMP_LENGTH] for digest in digests]

    def _list(self) -> list[File]:
        # The files are listed anew each time, since a source may outlive a run.
        return list_files(str(self.config.path), self.config.format)

    def _candidates(self, span: Span | None) -> list[File]:
        listed = self._list()
        files = self.folders.not_promised_away(listed, span) if span else listed
        return self.side_files.without_notes(files, listed)

    def _files(self, span: Span | None) -> list[File]:
        files = self._candidates(span)
        return list(self.folders.windows_by_file(files, [span])) if span else files

    def _span_of_rows(self, file: File) -> Span | None:
        """Return a span that holds a file's dated rows, from its statistics or else from its timestamps."""
        part = self._open(file)
        if isinstance(part, ParquetPart) and (span := part.span_by_statistics()):
            return span
        if not part.names:
            return None
        seconds = []
        for batch in self.scan([PartitionedPart(part, file.relative_path)], [], None, None):
            dated = batch.times[batch.times != UNDATED] // MICROS_PER_SECOND
            if len(dated):
                seconds += [int(dated.min()), int(dated.max())]
        return Span(min(seconds), max(seconds) + 1) if seconds else None

    def _open_all(self, files: Iterable[File]) -> Iterator[Part]:
        for file in files:
            part = self._open(file)
            if part.names:  # an empty file has none
                yield PartitionedPart(part, file.relative_path)

    def _open(self, file: File) -> Part:
        if file.format == "parquet":
            return self._open_parquet(file)
        if file.format in ("feather", "orc"):
            from drift_lib.sources.columnar import ColumnarPart

            return ColumnarPart(file)
        if file.format == "xlsx":
            from drift_lib.sources.workbook import open_sheet

            return open_sheet(file, self.config)
        if file.format in ("json", "jsonl"):
            from drift_lib.sources.json_lines import JsonPart

            return JsonPart(file, self.config.encoding)
        from drift_lib.sources.delimited import DelimitedPart

        return DelimitedPart(file, self.config)

    def _open_parquet(self, file: File) -> ParquetPart:
        # Timestamps in a format of the user's need not sort by time, so their statistics are of no use.
        return ParquetPart(file, None if self.config.time_format else self.clock)
