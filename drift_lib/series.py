"""The identity of what is measured.

A series is one number that is measured in window after window. Its key is a set of fields, so a column that is
called `model` is not the model, and a segment value may hold any character. The `name` properties spell the fields
as the public views do. They are for showing: two keys can be spelled alike, so no code compares or parses them.
"""

import json
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from drift_lib.records import stored
from drift_lib.redaction import Redaction, pseudonym

Layer = str  # the name of a layer in the catalog
SubjectKind = Literal["column", "volume", "model", "all"]
# An estimate comes before the labels, and a pooled figure covers several windows that each had too few labels.
Variant = Literal["", "estimated", "pooled"]

_BUILT_IN_NAMES = {"volume": "row_count", "model": "model", "all": "all"}
_KEYS_CACHED = 65_536  # a run meets the same keys in every window. This is more than a very wide monitor has


@stored
class Subject(NamedTuple):
    """What a finding is about: a column, the number of rows, the model, or all features together."""

    kind: SubjectKind
    column: str = ""

    @staticmethod
    def of(column: str) -> "Subject":
        return Subject("column", column)

    @property
    def name(self) -> str:
        return _BUILT_IN_NAMES.get(self.kind, self.column)


VOLUME = Subject("volume")
MODEL = Subject("model")
ALL = Subject("all")
BUILT_IN_SUBJECTS = (VOLUME, MODEL, ALL)


@stored
class ColumnValue(NamedTuple):
    """One value of a column, such as the country NA."""

    column: str
    value: str
    hidden: bool = False  # `value` is a pseudonym

    @property
    def name(self) -> str:
        return f"{self.column}={self.value}"

    def redacted(self, redaction: Redaction) -> "ColumnValue":
        if self.hidden or not redaction.hides(self.column, self.value):
            return self
        return ColumnValue(self.column, pseudonym(self.value, redaction.key), hidden=True)


Group = tuple[ColumnValue, ...]  # the people who have each of some values, such as a sex and an age band


@stored
class Slice(NamedTuple):
    """Which of a window's rows are meant. With no field set, all of them are."""

    version: ColumnValue | None = None  # of the model
    segment: ColumnValue | None = None
    model_class: ColumnValue | None = None  # one class of a multiclass model, against the others
    group: Group = ()  # of those under `fairness.groups`

    @property
    def parts(self) -> list[ColumnValue]:
        return [part for part in (self.version, self.segment, self.model_class, *self.group) if part]

    @property
    def name(self) -> str | None:
        return ", ".join(part.name for part in self.parts) or None

    @property
    def is_whole(self) -> bool:
        return self == WHOLE

    @property
    def is_subgroup(self) -> bool:
        """Whether it is narrower than the rows of a model version."""
        return self != Slice(self.version)

    def enclosing(self) -> set["Slice"]:
        """The wider slices that hold this one: the whole window, and its model version. No slice speaks for a group."""
        return set() if self.group else {WHOLE, Slice(self.version)} - {self}

    def narrowed(self, segment: ColumnValue, version_column: str | None) -> "Slice":
        """One segment of these rows. A segment of the column that names the model version is that version."""
        if self.version is None and segment.column == version_column:
            return self._replace(version=segment)
        return self._replace(segment=segment)

    def to_text(self) -> str:
        """A form for a database column. The whole window's is empty."""
        return "" if self.is_whole else json.dumps(self.to_stored())

    def to_stored(self) -> list[ColumnValue | None]:
        """Three places, and then the values of its group, if it has one."""
        return [self.version, self.segment, self.model_class, *self.group]

    @staticmethod
    def from_stored(places: list[Any]) -> "Slice":
        version, segment, model_class, *group = (None if place is None else ColumnValue(*place) for place in places)
        return Slice(version, segment, model_class, tuple(filter(None, group)))

    @staticmethod
    @lru_cache(_KEYS_CACHED)
    def from_text(text: str) -> "Slice":
        return Slice.from_stored(json.loads(text)) if text else WHOLE


WHOLE = Slice()


@stored
class Target(NamedTuple):
    """What an alert is about. All of a subject's metrics in one layer and slice page together."""

    layer: Layer
    subject: Subject
    slice: Slice = WHOLE


@stored
class Series(NamedTuple):
    layer: Layer
    subject: Subject
    metric: str  # its name in the catalog
    slice: Slice = WHOLE
    variant: Variant = ""

    @property
    def target(self) -> Target:
        return Target(self.layer, self.subject, self.slice)

    @property
    def metric_name(self) -> str:
        return f"{self.variant}_{self.metric}" if self.variant else self.metric

    def to_stored(self) -> str:
        return _series_to_text(self)

    @staticmethod
    @lru_cache(_KEYS_CACHED)
    def from_stored(text: str) -> "Series":
        layer, subject, metric, parts, variant = json.loads(text)
        return Series(layer, Subject(*subject), metric, Slice.from_stored(parts), variant)


@lru_cache(_KEYS_CACHED)
def _series_to_text(series: Series) -> str:
    layer, subject, metric, rows, variant = series
    return json.dumps([layer, subject, metric, rows.to_stored(), variant], separators=(",", ":"))
