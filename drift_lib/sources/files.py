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
from drift_lib.sources.listing import File, list_files
from drift_lib.sources.names import match
from drift_lib.sources.parquet import ParquetPart
from drift_lib.sources.partitions import may_overlap, partition_values
from drift_lib.sources.scan import Chunks, Part, Scan, assemble
from drift_lib.values import from_numpy, from_texts

_DESCRIBED_BY = 50  # files, spread over the folder, that `columns` looks at


class FolderPart:
    """A file with the values of its key=value folders as further columns."""

    def __init__(self, part: Part, inside: str) -> None:
        values = partition_values(inside)
        self.first = crc32(inside.encode()) << 30  # so that a sample does not take the same rows of every file
        self.part, self.label, self.typed = part, part.label, part.typed
        held = match(values, part.names)
        self.values = {key: value for key, value in values.items() if key not in held}
        self.names = [*part.names, *self.values]

    def types(self) -> list[ColumnType | None]:
        text: list[ColumnType | None] = ["text"]
        return self.part.types() + text * len(self.values)

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        for first, chunk in self.part.read([name for name in columns if name not in self.values], span):
            rows = chunk.num_rows
            found = {name: self._column(name, rows) if name in self.values else chunk.column(name) for name in columns}
            yield self.first + first, assemble(found, rows)

    def _column(self, name: str, rows: int) -> pa.Array:
        value = self.values[name]
        if value is None:
            return pa.nulls(rows, pa.string())
        return pa.DictionaryArray.from_arrays(from_numpy(np.zeros(rows, np.int32)), from_texts([value]))


class FileSource(Scan):
    def __init__(self, config: SourceConfig, clock: Clock | None, key: Sequence[str]) -> None:
        super().__init__(config, clock, key)
        self.config = config
        self._files(None)  # a wrong path is refused at once

    def parts(self, span: Span | None) -> Iterator[Part]:
        return self._opened(self._files(span))

    def described_by(self) -> Iterable[Part]:
        files = self._files(None)
        places = np.linspace(0, len(files) - 1, min(len(files), _DESCRIBED_BY)).round().astype(int)
        parts = list(self._opened(files[place] for place in places))
        if not parts:
            raise UserError(f"{files[0].path} is empty. Export it again.")
        return parts

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        if self.updated_at or not windows:
            return super().stamps(windows)
        digests = [sha256() for _ in windows]
        for file in self._files(Span(min(start for start, _ in windows), max(end for _, end in windows))):
            part = self._open(file) if file.format == "parquet" else None
            for window, digest in zip(windows, digests, strict=True):
                if self._may_hold(file, window) and (not isinstance(part, ParquetPart) or part.may_hold(window)):
                    digest.update(f"{file.inside} {file.size} {file.modified}\n".encode())
        return [digest.hexdigest()[:32] for digest in digests]

    def _files(self, span: Span | None) -> list[File]:
        """Listed anew each time, since a source may outlive a run."""
        return [file for file in list_files(str(self.config.path), self.config.format) if self._may_hold(file, span)]

    def _may_hold(self, file: File, span: Span | None) -> bool:
        if not span or not self.clock or not self.config.prune:
            return True
        return may_overlap(partition_values(file.inside), self.clock.column, span)

    def _opened(self, files: Iterable[File]) -> Iterator[Part]:
        for file in files:
            part = self._open(file)
            if part.names:
                yield FolderPart(part, file.inside)

    def _open(self, file: File) -> Part:
        if file.format == "parquet":
            return ParquetPart(file, None if self.config.time_format else self.clock)
        if file.format == "jsonl":
            from drift_lib.sources.json_lines import JsonPart

            return JsonPart(file)
        from drift_lib.sources.delimited import DelimitedPart

        return DelimitedPart(file, self.config)
