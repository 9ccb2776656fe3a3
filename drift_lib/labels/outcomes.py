"""Scored rows with their labels, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

CELLS = ("true_positive", "false_positive", "true_negative", "false_negative")


@dataclass(frozen=True)
class Outcomes:
    """Only rows that have a score and can get a label."""

    window: np.ndarray
    scores: np.ndarray  # a column for each of the model's outputs
    threshold: np.ndarray
    label: np.ndarray  # the class's place or the true value; NaN if none has come. An unknown class is -1
    lag: np.ndarray  # seconds from the window's end to the label's arrival
    weight: np.ndarray
    worth: np.ndarray  # a column for each of CELLS, if the monitor values them
    segments: np.ndarray  # a column for each segment column, and last the version: the place among its values

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def joined(parts: Sequence["Outcomes"]) -> "Outcomes":
        return Outcomes(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Outcomes)))

    def at_age(self, age: float) -> "Outcomes":
        """As they stood this many seconds after their windows closed."""
        return replace(self, label=np.where(self.lag < age, self.label, np.nan))

    def labelled(self, missing_means: int | None) -> "Outcomes":
        missing = np.isnan(self.label)
        if missing_means is None:
            return self[~missing] if missing.any() else self
        return replace(self, label=np.where(missing, missing_means, self.label))
