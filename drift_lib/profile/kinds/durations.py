"""Columns of durations. They are numbers of seconds, which a window may hold as a duration type or as text."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from drift_lib import durations, values
from drift_lib.details import BinKind
from drift_lib.model import ColumnType
from drift_lib.profile.bins import Declaration, numbered_labels
from drift_lib.profile.kinds.number_edges import choose_edges
from drift_lib.profile.kinds.numbers import MOST_UNREADABLE, NumberBins
from drift_lib.profile.survey import Survey
from drift_lib.records import stored


@stored
@dataclass(frozen=True, eq=False)
class DurationBins(NumberBins):
    @classmethod
    def fit(cls, name: str, survey: Survey, declared: Declaration) -> Self | None:
        other_text = sum(survey.words.values()) + survey.forgotten
        if not survey.durations or other_text > MOST_UNREADABLE * survey.cells.counts.sum():
            return None
        return cls(*choose_edges(survey.cells, declared.edges))

    def without_values(self, key: str) -> NumberBins:
        return RedactedDurationBins(self.edges, self.coarse, numbered_labels(len(self.labels)))

    def value_type(self, stored: ColumnType) -> ColumnType:
        return stored

    def _read(self, array: pa.Array) -> values.ParsedNumbers:
        return durations.seconds(array)


@stored
@dataclass(frozen=True, eq=False)
class RedactedDurationBins(DurationBins):
    def kind_of(self, index: int) -> BinKind:
        return "other"
