"""The catalog: one record for each metric, layer, model task and kind of column.

Every stage learns of them from here. The records are plain data and name their code by its path, so the catalog
loads at once. CONTRIBUTING.md has the steps for adding to it.
"""

from drift_lib.catalog.layers import LAYERS
from drift_lib.catalog.metrics import metric, metrics_of, suggested_kind
from drift_lib.catalog.tasks import TASKS

__all__ = ["LAYERS", "TASKS", "metric", "metrics_of", "suggested_kind"]
