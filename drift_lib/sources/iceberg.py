"""An Iceberg table as a source, through the package pyiceberg: by its name in a catalog, or by its folder."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any

import pyarrow as pa

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources.base import Clock
from drift_lib.sources.lakehouse import DataFile, Snapshot, TableSource, TimeFilter, library, reading
from drift_lib.sources.listing import iceberg_metadata
from drift_lib.sources.store_errors import reason

_EPOCH = datetime(1970, 1, 1)


class IcebergSnapshot(Snapshot):
    def __init__(self, config: SourceConfig, clock: Clock | None) -> None:
        label = config.path or f"The table {config.table}"
        with reading(label):
            self.table = _from_catalog(config) if config.catalog else _from_folder(str(config.path))
            super().__init__(label, self.table.schema().as_arrow(), clock)

    def batches(self, columns: list[str], wanted: TimeFilter | None) -> Iterable[pa.RecordBatch]:
        scan = self.table.scan(selected_fields=tuple(columns))
        if wanted:
            e = library("pyiceberg.expressions", "iceberg")
            column = e.Reference(wanted.column)
            start, end = (bound.isoformat() for bound in wanted.range)
            scan = scan.filter(
                e.Or(e.And(e.GreaterThanOrEqual(column, start), e.LessThan(column, end)), e.IsNull(column))
            )
        reader: Iterable[pa.RecordBatch] = scan.to_arrow_batch_reader()
        return reader

    def files(self, timestamp: str | None) -> Iterator[DataFile]:
        field = self.table.schema().find_field(timestamp) if timestamp else None
        for task in self.table.scan().plan_files():
            identity = " ".join([task.file.file_path, *sorted(each.file_path for each in task.delete_files)])
            yield DataFile(identity, _bound(field, task.file.lower_bounds), _bound(field, task.file.upper_bounds))


class IcebergSource(TableSource):
    def snapshot(self) -> Snapshot:
        return IcebergSnapshot(self.config, self.clock)


def _from_folder(address: str) -> Any:
    return library("pyiceberg.table", "iceberg").StaticTable.from_metadata(iceberg_metadata(address))


def _from_catalog(config: SourceConfig) -> Any:
    catalogs = library("pyiceberg.catalog", "iceberg")
    from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError

    try:
        return catalogs.load_catalog(config.catalog).load_table(config.table)
    except (NoSuchNamespaceError, NoSuchTableError):
        raise UserError(f"The Iceberg catalog {config.catalog!r} has no table {config.table!r}.") from None
    except ValueError as error:
        raise UserError(f"The Iceberg catalog {config.catalog!r} is not set up: {reason(error)}.") from None


def _bound(field: Any, bounds: dict[int, bytes] | None) -> date | None:
    """A date is stored as days since 1970, and a timestamp as microseconds."""
    if field is None or not bounds or field.field_id not in bounds:
        return None
    count = int.from_bytes(bounds[field.field_id], "little", signed=True)
    kind = str(field.field_type)
    if kind == "date":
        return _EPOCH.date() + timedelta(days=count)
    if kind not in ("timestamp", "timestamptz"):
        return None
    return (_EPOCH + timedelta(microseconds=count)).replace(tzinfo=UTC if kind == "timestamptz" else None)
