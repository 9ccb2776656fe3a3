"""What the layers measure in a reference's own windows, from which the judge learns their usual movement."""

from collections.abc import Callable
from pkgutil import resolve_name

from drift_lib import catalog
from drift_lib.config import MonitorConfig
from drift_lib.layers import volume
from drift_lib.layers.settings import LayerSettings
from drift_lib.measurements import History, for_history
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.series import Layer, Series

Histories = dict[Layer, History]


def learning_layers(config: MonitorConfig) -> list[Layer]:
    """The monitor's layers that work from profiles, and have single numbers that the judge learns bands for."""
    layers = [layer for layer in config.active_layers if not catalog.LAYERS[layer].joins_labels]
    return [layer for layer in layers if any(metric.judging for metric in catalog.metrics_of(layer))]


def measure_history(config: MonitorConfig, reference: Reference, windows: dict[int, Profile]) -> Histories:
    settings = LayerSettings(config.smoothing, in_reference=True)
    histories = {}
    for layer in learning_layers(config) if windows else ():
        measure = resolve_name(str(catalog.LAYERS[layer].measure))
        by_window = measure(reference, list(windows.values()), settings)
        histories[layer] = dict(zip(windows, map(for_history, by_window), strict=True))
    return histories


def volume_history(volumes: dict[int, int]) -> Histories:
    """From the first window that has rows to the last."""
    filled = [window for window, rows in volumes.items() if rows]
    inside = [window for window in volumes if filled and filled[0] <= window <= filled[-1]]
    return {volume.ROW_COUNT_SERIES.layer: {window: [volume.row_count(volumes[window])] for window in inside}}


def merged(*parts: Histories) -> Histories:
    """Each layer's windows in order, less those that have no measurement."""
    histories: Histories = {}
    for part in parts:
        for layer, history in part.items():
            windows = histories.setdefault(layer, {})
            for window, measurements in history.items():
                if measurements:
                    windows.setdefault(window, []).extend(measurements)
    return {layer: dict(sorted(windows.items())) for layer, windows in histories.items()}


def only(histories: Histories, wanted: Callable[[Series], bool]) -> Histories:
    return {
        layer: {
            window: [each for each in measurements if wanted(each.series)] for window, measurements in history.items()
        }
        for layer, history in histories.items()
    }
