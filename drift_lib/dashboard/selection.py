"""Which layers and metrics each part of a page shows, going by their records in the catalog."""

from drift_lib.catalog import LAYERS, metrics_of
from drift_lib.series import Layer


def data_check_layers() -> list[Layer]:
    return [name for name, spec in LAYERS.items() if spec.checks_data]


def feature_layers() -> list[Layer]:
    """The layers that measure the distribution of each feature."""
    return [name for name, spec in LAYERS.items() if spec.histograms == "features"]


def histogram_layers() -> list[Layer]:
    """The layers that measure the distribution of a feature or of a model's output."""
    return [name for name, spec in LAYERS.items() if spec.histograms]


def label_layers() -> list[Layer]:
    return [name for name, spec in LAYERS.items() if spec.joins_labels]


def charted_metrics(layer: Layer) -> list[str]:
    """The metrics that are drawn whether or not they were raised."""
    return [metric.name for metric in metrics_of(layer) if metric.charted]


def judged_metrics(layer: Layer, task: str) -> list[str]:
    return [metric.name for metric in metrics_of(layer) if metric.is_judged_for(task)]


def charted_performance_metrics(layer: Layer, task: str) -> list[str]:
    return list(dict.fromkeys([*judged_metrics(layer, task), *charted_metrics(layer)]))


def compared_metrics(layer: Layer) -> list[str]:
    """The metrics on which two model versions are compared."""
    return [metric.name for metric in metrics_of(layer) if metric.compared]
