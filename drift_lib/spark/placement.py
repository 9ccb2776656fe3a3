"""Which sources Spark reads. This module does not load Spark."""

from typing import Any

from drift_lib.config import MonitorConfig, SourceConfig


def in_spark(config: MonitorConfig, rows: Any) -> bool:
    """A training file or labels at a plain path are read here, since executors may not see this machine's disk."""
    if not isinstance(rows, SourceConfig):
        return type(rows).__module__.startswith("pyspark.sql")
    return config.engine == "spark" and (rows is config.source or rows.in_catalog or "://" in (rows.path or ""))
