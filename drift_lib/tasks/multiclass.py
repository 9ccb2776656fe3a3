"""A classifier with a score for each class. It predicts the class whose score is highest."""

import pyarrow as pa

from drift_lib import values
from drift_lib.stats import metrics
from drift_lib.tasks.base import ReadLabels, Scorer, Scores, read_classes
from drift_lib.tasks.outcomes import UNKNOWN_CLASS, Outcomes


class MulticlassScorer(Scorer):
    def read_labels(self, labels: pa.Array) -> ReadLabels:
        classes = {values.spelled(name): index for index, name in enumerate(self.model.scores)}
        return read_classes(labels, lambda name: classes.get(name, UNKNOWN_CLASS))

    def score(self, rows: Outcomes) -> Scores:
        overall, by_class = metrics.multiclass(rows.scores, rows.label, rows.weight)
        return Scores(overall, dict(zip(self.model.scores, by_class, strict=True)))

    def output_classes(self) -> list[int]:
        return list(range(len(self.model.scores)))
