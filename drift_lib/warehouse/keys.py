"""Typed keys as the columns of tables, and back."""

from collections.abc import Collection
from typing import Any

from drift_lib.series import Series, Slice, Subject, SubjectKind, Target
from drift_lib.warehouse.tables import series


def subject_of(kind: SubjectKind, name: str) -> Subject:
    return Subject.of(name) if kind == "column" else Subject(kind)


def target_of(row: Any) -> Target:
    return Target(row.layer, subject_of(row.subject_kind, row.subject), Slice.from_text(row.slice))


def target_columns(target: Target) -> dict[str, str]:
    return {
        "layer": target.layer,
        "subject_kind": target.subject.kind,
        "subject": target.subject.name,
        "slice": target.slice.to_text(),
        "segment": target.slice.name or "",
    }


def series_columns(key: Series) -> dict[str, str]:
    return target_columns(key.target) | {"key": key.to_stored(), "metric": key.metric_name}


def about_subjects(subjects: Collection[Subject]) -> Any:
    """A condition on the table of series."""
    columns = [subject.column for subject in subjects if subject.kind == "column"]
    built_in = [subject.kind for subject in subjects if subject.kind != "column"]
    return ((series.c.subject_kind == "column") & series.c.subject.in_(columns)) | series.c.subject_kind.in_(built_in)


def in_slices(slices: Collection[Slice]) -> Any:
    """A condition on the table of series."""
    return series.c.slice.in_([rows.to_text() for rows in slices])
