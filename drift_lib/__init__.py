"""Drift Playbook: `compare` for two tables, `Monitor` for the rest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from drift_lib.errors import DriftError, UserError

if TYPE_CHECKING:
    from drift_lib.comparison import compare
    from drift_lib.monitor import Monitor

__all__ = ["DriftError", "Monitor", "UserError", "compare"]

# Loaded on first use, so that `drift --help` and DAG parsing do not pay for NumPy and Arrow.
_HOMES = {"compare": "drift_lib.comparison", "Monitor": "drift_lib.monitor"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'drift_lib' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
