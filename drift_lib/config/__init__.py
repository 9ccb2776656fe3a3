"""The monitor file: its keys, and how it is read."""

from drift_lib.config.load import load, parse
from drift_lib.config.monitor import MonitorConfig
from drift_lib.config.source import SourceConfig

__all__ = ["MonitorConfig", "SourceConfig", "load", "parse"]
