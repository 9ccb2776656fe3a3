"""From the strings that named a series in format 1 to the typed keys of format 2."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

_BUILT_IN_KINDS = {"row_count": "volume", "model": "model", "all": "all"}
_VOLUME_METRICS = ("row_count", "late", "no_rows", "stale_copy", "undated_rows", "twin_row_share")
_METRICS_OF_ALL = ("layer_failed", "columns_as_expected", "expect_table")  # as they begin
_VARIANTS = ("estimated", "pooled")


class Subject(NamedTuple):
    kind: str
    column: str = ""


class ColumnValue(NamedTuple):
    column: str
    value: str
    hidden: bool = False

    @property
    def name(self) -> str:
        return f"{self.column}={self.value}"


class Slice(NamedTuple):
    version: ColumnValue | None = None
    segment: ColumnValue | None = None
    model_class: ColumnValue | None = None

    def to_text(self) -> str:
        return json.dumps(self) if any(self) else ""


WHOLE = Slice()


class Target(NamedTuple):
    layer: str
    subject: Subject
    slice: Slice


class Series(NamedTuple):
    layer: str
    subject: Subject
    metric: str
    slice: Slice
    variant: str

    def to_stored(self) -> str:
        return json.dumps(self, separators=(",", ":"))


@dataclass
class Keys:
    """What one monitor's references and settings tell of its names, in every state that it has had."""

    columns: set[str] = field(default_factory=set)
    version_columns: set[str] = field(default_factory=set)
    label_columns: list[str] = field(default_factory=list)  # the latest last
    segments: dict[str, ColumnValue] = field(default_factory=dict)  # by name
    wholes: dict[int, Slice] = field(default_factory=dict)  # the rows that each reference is for, by its version
    # Each layer and column that has been critical, of the columns that are spelled like a built-in subject.
    critical_namesakes: set[tuple[str, str]] = field(default_factory=set)

    def meanings(self, name: str) -> list[Subject]:
        """The subjects that a name stood for where no layer went with it. A column comes first."""
        if name not in _BUILT_IN_KINDS:
            return [Subject("column", name)]
        built_in = Subject(_BUILT_IN_KINDS[name])
        return [Subject("column", name), built_in] if name in self.columns else [built_in]

    def series(self, layer: str, subject: str, metric: str, rows: Slice) -> Series:
        variant, _, plain_metric = metric.partition("_")
        if layer != "performance" or variant not in _VARIANTS:
            variant, plain_metric = "", metric
        return Series(layer, self._subject(layer, subject, metric), plain_metric, rows, variant)

    def target(self, layer: str, subject: str, segment: str | None) -> Target:
        """With no metric to tell by, a column is taken for what paged only if it has ever been critical."""
        meanings = self.meanings(subject)
        is_column = (layer, subject) in self.critical_namesakes
        return Target(layer, meanings[0] if is_column else meanings[-1], self.slice(segment))

    def slice(self, name: str | None) -> Slice:
        """Of a finding, whose segment began with its model version if that had a reference of its own."""
        if not name:
            return WHOLE
        if name not in self.segments:
            staged = {whole.version for whole in self.wholes.values() if whole.version}
            for version in sorted(staged, key=lambda version: -len(version.name)):
                if name == version.name or name.startswith(f"{version.name}, "):
                    return self.within(Slice(version), name[len(f"{version.name}, ") :])
        return self.within(WHOLE, name)

    def within(self, whole: Slice, name: str | None) -> Slice:
        """Of a measurement, whose segment was named within the rows of its reference."""
        if not name:
            return whole
        part = self.column_value(name)
        if part.column in self.version_columns and whole.version is None:
            return whole._replace(version=part)
        if part.column in self.label_columns and name not in self.segments:
            return whole._replace(model_class=part)
        return whole._replace(segment=part)

    def column_value(self, name: str) -> ColumnValue:
        if name in self.segments:
            return self.segments[name]
        fitting = [column for column in self.columns if name.startswith(f"{column}=")]
        column = max(fitting, key=len, default=name.partition("=")[0])
        return ColumnValue(column, name[len(f"{column}=") :])

    def _subject(self, layer: str, name: str, metric: str) -> Subject:
        meanings = self.meanings(name)
        is_built_in = (
            layer in ("multivariate", "performance") or metric in _VOLUME_METRICS or metric.startswith(_METRICS_OF_ALL)
        )
        return meanings[-1] if is_built_in else meanings[0]
