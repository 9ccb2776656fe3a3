"""A file, a folder or a glob as one source."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from zlib import crc32

import numpy as np
import pyarrow as pa

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.base import Clock
from drift_lib.sources.listing import list_files
from drift_lib.sources.names import match
from drift_lib.sources.parquet import ParquetPart
from drift_lib.sources.partitions import may_overlap, partition_values
from drift_lib.sources.parts import Chunk, Part, assemble
from drift_lib.sources.scan import Scan, enclosing_span
from drift_lib.sources.stored_file import File
from drift_lib.values import from_numpy, from_texts

_SCHEMA_FILES = 50  # opening every file of a large folder would be slow, so `columns` opens this many, evenly spread
_ROWS_PER_FILE = 1 << 30  # the room that each file has in the numbering of rows
_STAMP_LENGTH = 32  # hexadecimal digits: 128 bits make a collision negligible


class PartitionedPart:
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
        self._files(None)  # refuses a wrong path at once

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
        for file in self._files(enclosing_span(windows)):
            for index in self._windows_in(file, windows):
                digests[index].update(f"{file.relative_path} {file.size} {file.modified}\n".encode())
        return [digest.hexdigest()[:_STAMP_LENGTH] for digest in digests]

    def _windows_in(self, file: File, windows: Sequence[Span]) -> list[int]:
        """Return the indexes of the windows that the file may have rows of, without reading any row."""
        indexes = [index for index, window in enumerate(windows) if self._folder_may_hold(file, window)]
        if file.format != "parquet":
            return indexes
        parquet = self._open_parquet(file)
        return [index for index in indexes if parquet.may_hold(windows[index])]

    def _files(self, span: Span | None) -> list[File]:
        # The files are listed anew each time, since a source may outlive a run.
        files = list_files(str(self.config.path), self.config.format)
        return [file for file in files if self._folder_may_hold(file, span)]

    def _folder_may_hold(self, file: File, span: Span | None) -> bool:
        if not span or not self.clock or not self.config.prune:
            return True
        return may_overlap(partition_values(file.relative_path), self.clock.column, span)

    def _open_all(self, files: Iterable[File]) -> Iterator[Part]:
        for file in files:
            part = self._open(file)
            if part.names:  # an empty file has none
                yield PartitionedPart(part, file.relative_path)

    def _open(self, file: File) -> Part:
        if file.format == "parquet":
            return self._open_parquet(file)
        if file.format == "jsonl":
            from drift_lib.sources.json_lines import JsonPart

            return JsonPart(file)
        from drift_lib.sources.delimited import DelimitedPart

        return DelimitedPart(file, self.config)

    def _open_parquet(self, file: File) -> ParquetPart:
        # Timestamps in a format of the user's need not sort by time, so their statistics are of no use.
        return ParquetPart(file, None if self.config.time_format else self.clock)
