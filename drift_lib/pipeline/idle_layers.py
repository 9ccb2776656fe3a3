"""Telling which layers of a monitor will not run or will conclude nothing, and why."""

from collections.abc import Collection
from typing import NamedTuple

from drift_lib.catalog import LAYERS
from drift_lib.layers import multivariate
from drift_lib.model import MIN_ROWS

_LEAST_ROWS = {"univariate": MIN_ROWS, "multivariate": multivariate.MIN_ROWS, "prediction": MIN_ROWS}
_ON_FEATURES = ("univariate", "multivariate")


class Provided(NamedTuple):
    """What a monitor gives its layers."""

    lacking: dict[str, str]  # of the keys `features`, `model` and `labels`, those that it lacks, each with the reason
    usual_rows: float | None  # in a window, if that is known
    chosen: Collection[str] | None = None  # its `layers`


def idle_layers(provided: Provided) -> list[str]:
    """A sentence for each such layer."""
    sentences = []
    for name, spec in LAYERS.items():
        needs = "features" if name in _ON_FEATURES else spec.needs
        least_rows = _LEAST_ROWS.get(name, 0)
        if provided.chosen and name not in provided.chosen:
            sentences.append(f"The {name} layer will not run: it is not among `layers`.")
        elif needs in provided.lacking:
            sentences.append(f"The {name} layer will not run: {provided.lacking[needs]}")
        elif provided.usual_rows is not None and provided.usual_rows < least_rows:
            sentences.append(
                f"The {name} layer will usually be `insufficient`: it needs {least_rows} rows in a window,"
                f" and a usual one has {provided.usual_rows:,.0f}."
            )
    return sentences
