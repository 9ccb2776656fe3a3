"""Columns of durations. They are numbers of seconds, which a window may hold as a duration type or as text."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from drift_lib import durations, values
from drift_lib.details import BinKind
from drift_lib.model import ColumnType
from drift_lib.profile.bins import Declaration, numbered_labels
from drift_lib.profile.kinds.number_edges import choose_edges
from drift_lib.profile.kinds.numbers import MOST_UNREADABLE, NumberBins
from drift_lib.profile.survey import MOST_DURATION_CODES, Survey, Tally, are_placeholders
from drift_lib.records import stored

_CODE = re.compile(r"\d+[A-Za-z]")


@stored
@dataclass(frozen=True, eq=False)
class DurationBins(NumberBins):
    @classmethod
    def fit(cls, name: str, survey: Survey, declared: Declaration) -> Self | None:
        if declared.categorical or (not survey.durations and _are_codes(survey.words)):
            return None
        counts = np.array(list(survey.words.values()), np.int64)
        in_words = Tally.of(durations.parse(values.from_texts(list(survey.words))), counts)
        cells = survey.cells + in_words
        found = cells.counts.sum() if survey.durations else in_words.counts.sum()
        others = survey.cells.counts.sum() + counts.sum() + survey.forgotten - found
        has_only_placeholders = survey.durations and are_placeholders(len(survey.words), len(cells.counts))
        if not found or (others > MOST_UNREADABLE * found and not has_only_placeholders):
            return None
        return cls(*choose_edges(cells, declared.edges))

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


def _are_codes(words: dict[str, int]) -> bool:
    """Whether they are few, and each that reads as a duration is as short as a loan's term or a size."""
    if len(words) > MOST_DURATION_CODES:
        return False
    spelled_out = [word for word in words if not _CODE.fullmatch(word)]
    return bool(np.isnan(durations.parse(values.from_texts(spelled_out))).all())
