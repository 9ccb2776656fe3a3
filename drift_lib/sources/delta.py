"""A Delta table's folder as a source, through the package deltalake."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from drift_lib.sources.base import Clock
from drift_lib.sources.lakehouse import DataFile, Snapshot, TableSource, TimeFilter, library, reading


class DeltaSnapshot(Snapshot):
    def __init__(self, address: str, clock: Clock | None) -> None:
        with reading(address):
            self.table = library("deltalake", "delta").DeltaTable(address)
            super().__init__(address, pa.schema(self.table.schema().to_arrow()), clock)

    def batches(self, columns: list[str], wanted: TimeFilter | None) -> Iterable[pa.RecordBatch]:
        reader: Iterable[pa.RecordBatch] = pa.RecordBatchReader.from_stream(
            self.table.scan(columns, _predicate(wanted) if wanted else None)
        )
        return reader

    def files(self, timestamp: str | None) -> Iterator[DataFile]:
        for action in pa.table(self.table.get_add_actions(flatten=False)).to_pylist():
            identity = f"{action['path']} {action['size_bytes']} {action.get('deletion_vector')}"
            partition = _of(action, "partition", timestamp)
            yield DataFile(
                identity, partition or _of(action, "min", timestamp), partition or _of(action, "max", timestamp)
            )


class DeltaSource(TableSource):
    def snapshot(self) -> Snapshot:
        return DeltaSnapshot(str(self.config.path), self.clock)


def _of(action: dict[str, Any], statistic: str, column: str | None) -> Any:
    return (action.get(statistic) or {}).get(column)


def _predicate(wanted: TimeFilter) -> str:
    column = '"' + wanted.column.replace('"', '""') + '"'
    start, end = map(_literal, wanted.range)
    return f"({column} >= {start} AND {column} < {end}) OR {column} IS NULL"


def _literal(bound: date) -> str:
    """DataFusion reads text as the type of the column that it is compared with."""
    return f"'{bound.isoformat(' ') if isinstance(bound, datetime) else bound.isoformat()}'"
