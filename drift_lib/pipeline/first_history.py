"""What the layers measure in a reference's own windows, from which the judge learns their usual movement.

A history is a list of windows, each with its measurements.
"""

from typing import Any

from drift_lib.config import MonitorConfig
from drift_lib.layers import multivariate, prediction, schema
from drift_lib.model import Measurement
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference


def first_history(
    config: MonitorConfig, reference: Reference, history: dict[int, Profile], volumes: dict[int, int]
) -> dict[str, list[Any]]:
    """By layer."""
    profiles, layers = list(history.values()), config.active_layers
    found: dict[str, list[list[Measurement]]] = {}
    if profiles and "schema" in layers:
        found["schema"] = [schema.shares(reference, profile, own=True) for profile in profiles]
    if profiles and "multivariate" in layers:
        found["multivariate"] = multivariate.measure(reference, profiles)
    if profiles and "prediction" in layers:
        found["prediction"] = prediction.measure(reference, profiles, config.smoothing)
    weighed = {
        layer: [
            [window, [m._replace(detail=None) for m in some if m.rows]]
            for window, some in zip(history, each, strict=True)
        ]
        for layer, each in found.items()
    }
    return weighed | {"schema": merged(weighed.get("schema", []), volume_history(volumes))}


def volume_history(volumes: dict[int, int]) -> list[Any]:
    """From the first window that has rows to the last."""
    filled = [window for window, rows in volumes.items() if rows]
    inside = {window: rows for window, rows in volumes.items() if filled and filled[0] <= window <= filled[-1]}
    return [[window, [schema.row_count(rows)]] for window, rows in inside.items()]


def merged(*histories: list[Any]) -> list[Any]:
    found: dict[int, list[Any]] = {}
    for history in histories:
        for window, measurements in history:
            found.setdefault(window, []).extend(measurements)
    return [[window, found[window]] for window in sorted(found) if found[window]]


def only(history: list[Any], wanted: Any) -> list[Any]:
    """The measurements of a history for which `wanted` holds."""
    return [[window, [each for each in some if wanted(Measurement(*each))]] for window, some in history]
