"""Which engine reads a source."""

from typing import Any

from drift_lib.config import MonitorConfig
from drift_lib.engine import Engine, labels_of
from drift_lib.spark.placement import in_spark


def engine_for(config: MonitorConfig, rows: Any, dated: bool = True, labels: Any = None) -> Engine:
    """The arguments are those of `Engine`."""
    rows_in_spark = in_spark(config, rows)
    if not rows_in_spark and not in_spark(config, labels_of(config, labels)):
        return Engine(config, rows, dated, labels)
    from drift_lib.spark.engine import SparkEngine, SparkJoinEngine

    return (SparkEngine if rows_in_spark else SparkJoinEngine)(config, rows, dated, labels)
