"""A classifier with a score for each class. It predicts the class whose score is highest."""

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.stats import metrics
from drift_lib.stats.skill import Skill, skill_of_classes
from drift_lib.tasks.base import ReadLabels, Scorer, Scores, read_classes
from drift_lib.tasks.outcomes import UNKNOWN_CLASS, Outcomes

_MIN_ROWS_OF_DECISIONS = 100  # in fewer, a good model may well be right every time


class MulticlassScorer(Scorer):
    def read_labels(self, labels: pa.Array) -> ReadLabels:
        classes = {values.spelled(name): index for index, name in enumerate(self.model.scores)}
        return read_classes(labels, lambda name: classes.get(name, UNKNOWN_CLASS))

    def score(self, rows: Outcomes) -> Scores:
        overall, by_class = metrics.multiclass(rows.scores, rows.label, rows.weight)
        return Scores(overall, dict(zip(self.model.scores, by_class, strict=True)))

    def skill(self, rows: Outcomes) -> Skill:
        return skill_of_classes((rows.scores[:, index], rows.label == index) for index in self.output_classes())

    def labels_are_decisions(self, rows: Outcomes) -> bool:
        if len(rows) < _MIN_ROWS_OF_DECISIONS or (rows.label == UNKNOWN_CLASS).any():
            return False
        score_of_label = rows.scores[np.arange(len(rows)), rows.label.astype(int)]
        return bool((score_of_label == rows.scores.max(axis=1)).all() and rows.scores.var(axis=1).any())

    def output_classes(self) -> list[int]:
        return list(range(len(self.model.scores)))
