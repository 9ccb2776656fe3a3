"""A model that predicts a number."""

from collections import Counter

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.stats import metrics
from drift_lib.stats.metrics import Estimate
from drift_lib.stats.skill import Skill, skill
from drift_lib.tasks.base import ReadLabels, Scorer, Scores
from drift_lib.tasks.outcomes import Outcomes

WILD_ERROR = 0.5  # the standard error of a mean, over that mean, when three rows or fewer make nearly all of it


class RegressionScorer(Scorer):
    def read_labels(self, labels: pa.Array) -> ReadLabels:
        numbers, unreadable = values.numbers(labels)
        unknown: Counter[str] = Counter()
        if unreadable is not None and unreadable.any():
            unknown["(not a number)"] = int(unreadable.sum())
        return ReadLabels(np.where(np.isfinite(numbers), numbers, np.nan), unknown)

    def score(self, rows: Outcomes) -> Scores:
        return Scores(metrics.regression(rows.scores[:, 0], rows.label, rows.weight), {})

    def skill(self, rows: Outcomes) -> Skill:
        return skill(rows.scores[:, 0], rows.label)

    def doubt(self, metric: str, estimate: Estimate) -> str | None:
        if metric == "mae" and estimate.value and (estimate.error or 0) > WILD_ERROR * estimate.value:
            return "A few wild rows make nearly all of the error."
        return None
