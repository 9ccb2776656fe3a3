"""Measurements, findings and their details."""

from dataclasses import dataclass, field
from typing import Any

from drift_lib.warehouse.migrations.format_1.documents import Record
from drift_lib.warehouse.migrations.format_1.keys import Keys, Series, Slice

QUOTING_DETAILS = ("bins", "values", "curve")  # the keys of a detail that hold values of a column
_BINS_OF_NO_VALUE = ("(missing)", "(unseen)", "(rare)")


@dataclass
class ReferenceColumns:
    """What a detail needs to know of the reference that it was measured against."""

    # For each column of numbers, the labels of its bins. The other columns hold categories.
    number_labels: dict[str, list[str]] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    score: str | None = None


@dataclass(frozen=True)
class Findings:
    keys: Keys
    columns: dict[int, ReferenceColumns]  # by the version of the reference

    def measurement(self, layer: str, whole: Slice, version: int, old: list[Any]) -> Record:
        subject, segment, metric, unit, value, status, rows, error, usual, detail = old
        series = self.keys.series(layer, subject, metric, self.keys.within(whole, segment))
        detail = Record("Detail", self.detail(series, version, detail)) if detail else None
        enough = status != "insufficient"
        return Record("Measurement", [series, value, rows, error, usual, enough, detail, _limit(value, status), unit])

    def history(self, layer: str, whole: Slice, old: list[Any]) -> dict[int, list[Record]]:
        """Its measurements have no details, and so need no reference."""
        return {window: [self.measurement(layer, whole, 0, each) for each in some] for window, some in old}

    def finding(self, layer: str, old: list[Any]) -> Record:
        subject, segment, baseline, metric, unit, value, status, version, *figures, detail = old
        series = self.keys.series(layer, subject, metric, self.keys.slice(segment))
        detail = Record("Detail", self.detail(series, version, detail or {}))
        return Record("Finding", [series, baseline, unit, value, status, version, *figures, detail])

    def detail(self, series: Series, version: int, old: dict[str, Any]) -> dict[str, Any]:
        """One that quotes values now says of which column, and what each bin's label is."""
        if not any(key in old for key in QUOTING_DETAILS):
            return old
        reference = self.columns.get(version, ReferenceColumns())
        column: str | None = series.subject.column
        if series.layer == "performance":
            column = reference.score if "curve" in old else next(reversed(self.keys.label_columns), None)
        new = old | {"column": column}
        if "bins" in old:
            new["bins"] = [share | {"kind": _bin_kind(reference, str(column), share["bin"])} for share in old["bins"]]
        return new


def _limit(value: float | None, status: str) -> Record | None:
    """A measurement had a status, and now has a limit. This one gives the same verdict when it is judged again."""
    if status not in ("warning", "critical"):
        return None
    return Record("Limit", [None, 0, status] if value else [1, None, status])


def _bin_kind(reference: ReferenceColumns, column: str, label: str) -> str:
    """A label that the reference does not have is the number of a redacted column's bin."""
    if label in reference.categories.get(column, ()):
        return "value"
    if label in _BINS_OF_NO_VALUE or label not in reference.number_labels.get(column, ()):
        return "other"
    try:
        float(label.replace(",", ""))
    except ValueError:
        return "range"
    return "value"
