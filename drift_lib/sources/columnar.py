"""Feather and ORC files. Arrow gives no statistics of either, so all their rows are read."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from drift_lib.model import ColumnType, Span
from drift_lib.sources.arrow_types import type_of
from drift_lib.sources.frames import UNNAMED_PANDAS_INDEX, FramePart
from drift_lib.sources.parts import Chunk, Part
from drift_lib.sources.stored_file import File


class ColumnarPart(Part):
    """One Feather or ORC file."""

    typed = True

    def __init__(self, file: File) -> None:
        self.file = file
        self.label = file.path
        with file.reading(), file.system.open_input_file(file.path) as handle:
            self.schema = _orc_file(handle).schema if file.format == "orc" else pa.ipc.open_file(handle).schema
        self.fields = [field for field in self.schema if not field.name.startswith(UNNAMED_PANDAS_INDEX)]
        self.names = [field.name for field in self.fields]

    def types(self) -> list[ColumnType | None]:
        return [type_of(field.type) for field in self.fields]

    def read(self, columns: list[str], span: Span | None) -> Iterator[Chunk]:
        first_row = 0
        # To both readers, an empty list of columns means all of them.
        for batch in self._stored_batches(columns or self.names[:1]):
            for _, data in FramePart(pa.Table.from_batches([batch])).read(columns, span):
                yield Chunk(first_row, data)
                first_row += data.num_rows

    def _stored_batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        with self.file.reading(), self.file.system.open_input_file(self.file.path) as handle:
            if self.file.format == "orc":
                stripes = _orc_file(handle)
                has_dots = any("." in name for name in columns)  # which ORC takes for the path to a nested field
                for index in range(stripes.nstripes):
                    yield stripes.read_stripe(index, None if has_dots else columns)
            else:
                fields = sorted(map(self.schema.get_field_index, columns))
                batches = pa.ipc.open_file(handle, options=pa.ipc.IpcReadOptions(included_fields=fields))
                yield from map(batches.get_batch, range(batches.num_record_batches))


def _orc_file(handle: pa.NativeFile) -> Any:
    from pyarrow import orc

    return orc.ORCFile(handle)
