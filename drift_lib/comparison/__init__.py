"""Two tables against each other, with no monitor and no warehouse."""

from drift_lib.comparison.comparing import compare
from drift_lib.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
