"""The monitor file: its keys, and how it is read."""

from typing import TYPE_CHECKING

from drift_lib.lazy import lazily

if TYPE_CHECKING:
    from drift_lib.config.loading import load, parse
    from drift_lib.config.monitor import MonitorConfig
    from drift_lib.config.source import SourceConfig

__all__ = ["MonitorConfig", "SourceConfig", "load", "parse"]

# `compare` needs only a source, and the rest would take a tenth of its time.
__getattr__ = lazily(__name__, MonitorConfig="monitor", SourceConfig="source", load="loading", parse="loading")
