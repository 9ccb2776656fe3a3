"""Drift Playbook: `compare` for two tables, `Monitor` for the rest."""

from typing import TYPE_CHECKING

from drift_lib.errors import DriftError, UserError
from drift_lib.lazy import lazily

if TYPE_CHECKING:
    from drift_lib.comparison import compare
    from drift_lib.monitor import Monitor

__all__ = ["DriftError", "Monitor", "UserError", "compare"]

# Loaded on first use, so that `drift --help` and DAG parsing do not pay for NumPy and Arrow.
__getattr__ = lazily(__name__, compare="comparison", Monitor="monitor")
