"""Rows from files, databases and data frames, as Arrow batches."""

from collections.abc import Sequence
from os import PathLike, fspath
from typing import Any

from drift_lib.config.source import SourceConfig
from drift_lib.sources.base import UNDATED, Batch, Clock, Source

__all__ = ["UNDATED", "Batch", "Clock", "Source", "open_source"]


def open_source(what: Any, clock: Clock | None = None, key: Sequence[str] = ()) -> Source:
    """Open a `SourceConfig`, a path or a data frame. `key` names the id columns, by which a sample is drawn."""
    if isinstance(what, str | PathLike):
        what = SourceConfig(path=fspath(what) or ".")
    if not isinstance(what, SourceConfig):
        from drift_lib.sources.frames import FrameSource

        return FrameSource(what, clock, key)
    from drift_lib.sources.listing import table_format_at

    table_format = "Iceberg" if what.catalog else what.path and table_format_at(what.path)
    if table_format == "Delta":
        from drift_lib.sources.delta import DeltaSource

        return DeltaSource(what, clock, key)
    if table_format == "Iceberg":
        from drift_lib.sources.iceberg import IcebergSource

        return IcebergSource(what, clock, key)
    if what.path:
        from drift_lib.sources.files import FileSource

        return FileSource(what, clock, key)
    from drift_lib.sources.sql import SqlSource

    return SqlSource(what, clock, key)
