"""Proposing a monitor for some data."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.setup import roles
from drift_lib.setup.columns import ColumnSample, Progress, sample_columns
from drift_lib.setup.features import is_code, reason_to_leave_out, segments
from drift_lib.setup.questions import Ask, Question, ask_optional_column, ask_timestamp, ask_timezone
from drift_lib.setup.schedule import Schedule, propose_schedule, rows_over_time
from drift_lib.sources import Clock, open_source
from drift_lib.sources.base import MICROS_PER_SECOND
from drift_lib.sources.date_text import AmbiguousDateOrder
from drift_lib.sources.timestamps import instants
from drift_lib.windows import DAY, HOUR, Unit

_TIME_FORMATS = {"day": "%d/%m/%Y", "month": "%m/%d/%Y"}  # by which of the two comes first


@dataclass(frozen=True)
class Proposal:
    source: SourceConfig
    timestamp: str
    timezone: str
    schedule: Schedule
    id: str | None
    features: list[str]
    categorical: list[str]
    segments: list[str]  # the first is proposed, and the others are mentioned in a comment
    left_out: dict[str, list[str]]  # the columns that are not features, by the reason
    model: dict[str, Any]  # the section of the monitor file, which is empty if the data has no output of a model
    labels: dict[str, Any]  # likewise, empty if the data has no label


class _FeatureChoice(NamedTuple):
    features: list[ColumnSample]
    left_out: dict[str, list[str]]


def propose(
    source: SourceConfig, ask: Ask = lambda question: question.guess, progress: Progress = lambda rows: None
) -> Proposal:
    """Read the data and propose a monitor for it. Without `ask`, every question is answered with its guess."""
    columns = sample_columns(open_source(source), progress)

    timestamp = ask_timestamp(ask, roles.timestamps(columns), columns)
    clock = Clock(timestamp.name, ask_timezone(ask))
    try:
        row_counts = rows_over_time(open_source(source, clock), progress)
    except AmbiguousDateOrder as error:
        source = _with_date_order(source, timestamp.name, ask, error)
        row_counts = rows_over_time(open_source(source, clock), progress)
    schedule = propose_schedule(row_counts, clock.timezone, timestamp.distinct_count)

    # A column has at most one role, so each step takes its columns out of those that are left.
    columns = _without(columns, [timestamp.name])
    id_column = roles.identifier(columns, timestamp if schedule.window == "snapshot" else None)
    id_name = id_column.name if id_column else None
    columns = _without(columns, [id_name])

    model = _model_section(columns, ask)
    columns = _without(columns, _model_columns(model))

    likely_labels = roles.labels(columns, model.get("task"))
    label = ask_optional_column(ask, "label", "Which column holds the true outcome?", likely_labels, columns)
    labels = _labels_section(label, columns, model) if label else {}
    columns = _without(columns, [labels.get("column"), labels.get("arrived")])

    features, left_out = _choose_features(columns, _periods(timestamp, source, schedule.window), label)
    if not features and not model:
        raise UserError(f"Besides {timestamp.name!r}, the data has no column of numbers or categories to watch.")
    return Proposal(
        source=source,
        timestamp=timestamp.name,
        timezone=clock.timezone,
        schedule=schedule,
        id=id_name,
        features=_names(features),
        categorical=[column.name for column in features if is_code(column)],
        segments=_names(segments(features, schedule.usual_rows)),
        left_out=left_out,
        model=model,
        labels=labels,
    )


def _names(columns: list[ColumnSample]) -> list[str]:
    return [column.name for column in columns]


def _without(columns: list[ColumnSample], names: Collection[str | None]) -> list[ColumnSample]:
    return [column for column in columns if column.name not in names]


def _with_date_order(source: SourceConfig, timestamp: str, ask: Ask, error: AmbiguousDateOrder) -> SourceConfig:
    """Ask whether the day or the month comes first, and raise `error` if there is no answer."""
    text = f"In {timestamp!r}, does the day or the month come first?"
    answer = ask(Question("order", text, None, list(_TIME_FORMATS)))
    if answer is None or answer not in _TIME_FORMATS:
        raise error from None
    return source.model_copy(update={"time_format": _TIME_FORMATS[answer]})


def _model_section(columns: list[ColumnSample], ask: Ask) -> dict[str, Any]:
    model: dict[str, Any]
    if scores := roles.class_scores(columns):
        model = {"task": "multiclass", "scores": scores}
    else:
        text = "Which column holds the model's score or prediction?"
        numeric_columns = [column for column in columns if column.is_numeric]
        output = ask_optional_column(ask, "score", text, roles.outputs(columns), numeric_columns)
        if not output:
            return {}
        if roles.is_probability(output):
            model = {"task": "binary", "score": output.name}
        else:
            model = {"task": "regression", "prediction": output.name}
    if version := roles.model_version(columns):
        model["version"] = version.name
    return model


def _model_columns(model: dict[str, Any]) -> set[str | None]:
    return {model.get("score"), model.get("prediction"), model.get("version"), *model.get("scores", {}).values()}


def _labels_section(label: ColumnSample, columns: list[ColumnSample], model: dict[str, Any]) -> dict[str, Any]:
    labels = {"column": label.name}
    if model.get("task") == "binary" and (positive := roles.positive_class(label)):
        labels["positive"] = positive
    if arrival_time := roles.label_arrival_time(columns):
        labels["arrived"] = arrival_time.name
    return labels


def _choose_features(columns: list[ColumnSample], periods: np.ndarray, label: ColumnSample | None) -> _FeatureChoice:
    features = []
    left_out = defaultdict(list)
    for column in columns:
        if reason := reason_to_leave_out(column, periods, label):
            left_out[reason].append(column.name)
        else:
            features.append(column)
    return _FeatureChoice(features, dict(left_out))


def _periods(timestamp: ColumnSample, source: SourceConfig, window: Unit) -> np.ndarray:
    """Number each sampled row's day, or its hour if windows are hours."""
    try:
        times = instants(timestamp.text, "UTC", source.time_format)
    except AmbiguousDateOrder:  # the sample lacks the rows that settled the order, and either groups the rows alike
        times = instants(timestamp.text, "UTC", _TIME_FORMATS["day"])
    period_seconds = HOUR if window == "hour" else DAY
    return times // (period_seconds * MICROS_PER_SECOND)
