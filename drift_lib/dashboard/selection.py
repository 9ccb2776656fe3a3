"""Which layers and metrics each part of a page shows, going by their records in the catalog."""

from drift_lib.catalog import LAYERS, metrics_of
from drift_lib.series import Layer

VERSION_ROWS = "version_rows"  # the metric that counts each model version's rows
_BUSINESS_VALUE = "business_value"  # it is not judged, but whoever sets it up wants to see it
# These are left out of the comparison of model versions. A total grows with a version's traffic, the label rate is
# no doing of the model, and the others add little to the metrics that are compared.
_NOT_COMPARED = frozenset(
    {_BUSINESS_VALUE, "business_gain", "label_rate", "average_precision", "calibration_error", "odds_ratio", "wape"}
)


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
    return list(dict.fromkeys([*judged_metrics(layer, task), *charted_metrics(layer), _BUSINESS_VALUE]))


def compared_metrics(layer: Layer) -> list[str]:
    """The metrics on which two model versions are compared."""
    return [metric.name for metric in metrics_of(layer) if metric.name not in _NOT_COMPARED]
