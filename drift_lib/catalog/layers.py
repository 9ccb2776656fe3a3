"""The layers, in the order in which they run and are shown."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from drift_lib.model import Baseline, Kind, Role


@dataclass(frozen=True)
class LayerSpec:
    name: str
    question: str  # that it answers, for the dashboard
    # A function (reference, profiles, settings) that returns a list of measurements for each profile.
    # None for the layer that joins labels, which makes a pass of its own over the rows.
    measure: str | None
    budget: float  # its share of the monitor's false alarms
    role: Role = "input"  # of its alerts in an incident
    suggests: Kind = "covariate_drift"  # what a warning of it points to, unless the metric says otherwise
    baseline: Baseline = "recent"  # what its findings on single numbers are shown against
    needs: Literal["model", "labels"] | None = None  # the key of the monitor file without which it cannot run
    needs_sample: bool = False  # it reads the profile's sample of rows
    histograms: Literal["features", "outputs"] | None = None  # the columns whose distributions it measures
    checks_data: bool = False  # it also measures volume and hard rules, and its ok says nothing of drift

    @property
    def joins_labels(self) -> bool:
        return self.measure is None


_SPECS = (
    LayerSpec(
        "schema",
        "Did the data arrive whole, and as promised?",
        "drift_lib.layers.schema:measure",
        budget=0.15,
        suggests="pipeline_fault",
        needs_sample=True,
        checks_data=True,
    ),
    LayerSpec(
        "univariate",
        "Has any one feature moved?",
        "drift_lib.layers.univariate:measure",
        budget=0.55,
        histograms="features",
    ),
    LayerSpec(
        "multivariate",
        "Have the features moved together?",
        "drift_lib.layers.multivariate:measure",
        budget=0.05,
        role="classifier",
        baseline="reference",
        needs_sample=True,
    ),
    LayerSpec(
        "prediction",
        "Has the model's output moved?",
        "drift_lib.layers.prediction:measure",
        budget=0.1,
        role="score",
        needs="model",
        histograms="outputs",
    ),
    LayerSpec(
        "performance",
        "Is the model still right?",
        None,
        budget=0.15,
        role="performance",
        suggests="concept_drift",
        baseline="reference",
        needs="labels",
    ),
)
LAYERS = {spec.name: spec for spec in _SPECS}

if TYPE_CHECKING:
    LayerName = str
else:
    LayerName = Literal[tuple(LAYERS)]  # for the monitor file's validation and its JSON Schema
