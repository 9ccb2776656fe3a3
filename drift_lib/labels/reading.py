"""Rows and labels as the plain columns that the join works on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values
from drift_lib.config import MonitorConfig
from drift_lib.config.model import LabelsConfig, ModelConfig
from drift_lib.errors import UserError
from drift_lib.labels.outcomes import CELLS
from drift_lib.model import Span
from drift_lib.profile.rows import MICROSECONDS, column, members, places
from drift_lib.profile.sample import hash_ids
from drift_lib.sources.base import UNDATED, Batch
from drift_lib.sources.timestamps import instants

EVER = -(2**62)  # the arrival of a label that tells none
_TRUE = ["true", "1", "yes", "t", "y", "Yes", "YES", "Y"]

_LABEL = [("key", pa.string()), ("label", pa.string()), ("arrived", pa.int64()), ("label_weight", pa.float64())]
LABEL_SCHEMA = pa.schema([*_LABEL, ("arrived_in", pa.int64())])  # the place of the window that it arrived in, or -1


@dataclass(frozen=True)
class Join:
    """Which rows to join, and as of when."""

    config: MonitorConfig
    windows: list[Span] | None  # None: all rows make one window, whose labels are final
    as_of: int
    segments: dict[str, list[str]]
    rates: np.ndarray  # the share of each window's rows to take

    @property
    def labels(self) -> LabelsConfig:
        assert self.config.labels
        return self.config.labels

    @property
    def model(self) -> ModelConfig:
        assert self.config.model
        return self.config.model

    @property
    def label_columns(self) -> list[str]:
        return [name for name in (self.labels.column, self.labels.arrived, self.labels.weight) if name]

    @property
    def row_columns(self) -> list[str]:
        model = self.model
        names = [*self.config.join_keys, *model.outputs, model.threshold_column, model.version, *self.segments]
        names += [*self.labels.conditions, *(model.business.columns if model.business else ()), *self.label_columns]
        return list(dict.fromkeys(name for name in names if name))

    @property
    def row_schema(self) -> pa.Schema:
        model = self.model
        floats = ["threshold", "weight", *(f"score_{i}" for i in range(len(model.outputs)))]
        floats += CELLS if model.business else ()
        whole = ["place", "time", "closed", "cut", *(f"segment_{i}" for i in range(len(self.segments)))]
        fields = [*((name, pa.float64()) for name in floats), *((name, pa.int64()) for name in whole)]
        return pa.schema([*fields, ("usable", pa.bool_()), ("version", pa.string()), *_LABEL])


def scored_rows(join: Join, batches: Iterable[Batch], own_labels: bool) -> Iterator[pa.RecordBatch]:
    """`own_labels`: the label is a column of these rows."""
    model, labels, schema = join.model, join.labels, join.row_schema
    ends = np.array([span.end for span in join.windows or ()], np.int64)
    for batch in batches:
        data, rows = batch.data, batch.data.num_rows
        place = places(join.windows, batch.times)
        scores = [_numbers(data, name, np.nan) for name in model.outputs]
        usable = np.isfinite(scores).all(0)
        for name, wanted in labels.conditions.items():
            spellings = [text for value in wanted for text in (_TRUE if value is True else [values.spelled(value)])]
            usable &= members(_needed(data, name, "`labels.observed_when`"), spellings, rows) >= 0
        closed = ends[place] if join.windows else np.zeros(rows, np.int64)
        cut = np.minimum(closed + labels.matures_in, join.as_of) if join.windows else np.full(rows, join.as_of)
        fixed = np.nan if isinstance(model.threshold, str) else model.threshold
        version = column(data, model.version)
        arrays: dict[str, Any] = {
            "threshold": _numbers(data, model.threshold_column, fixed),
            "weight": _numbers(data, labels.weight, np.nan),
            "place": place,
            "time": batch.times,
            "closed": closed * MICROSECONDS,
            "cut": cut * MICROSECONDS,
            "usable": usable,
            **{f"score_{i}": score for i, score in enumerate(scores)},
            **{f"segment_{i}": members(column(data, n), v, rows) for i, (n, v) in enumerate(join.segments.items())},
        }
        for cell in CELLS if model.business else ():
            assert model.business
            times = model.business.column(cell)
            factor = np.nan_to_num(values.numbers(_needed(data, times, "`model.business`"))[0]) if times else 1
            arrays[cell] = np.full(rows, getattr(model.business, cell), float) * factor
        found = {name: values.from_numpy(array) for name, array in arrays.items()}
        found["version"] = pa.nulls(rows, pa.string()) if version is None else values.texts(version)
        found |= _labels(join, data, None) if own_labels else {"key": _key(join, data)}
        keep = place >= 0
        if join.rates.min() < 1:
            chance = _chance([found["time"], found["score_0"]] if own_labels else [found["key"]])
            keep &= chance < join.rates[place]
        columns = [found.get(field.name, pa.nulls(rows, field.type)) for field in schema]
        yield pa.RecordBatch.from_arrays(columns, schema=schema).filter(values.from_numpy(keep))


def label_rows(join: Join, batches: Iterable[Batch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        found = _labels(join, batch.data, batch.times) | {"key": _key(join, batch.data)}
        found["arrived_in"] = values.from_numpy(places(join.windows, batch.times).astype(np.int64))
        rows = pa.RecordBatch.from_arrays([found[name] for name in LABEL_SCHEMA.names], schema=LABEL_SCHEMA)
        rows = rows.filter(rows["label"].is_valid())
        if join.rates.max() < 1:
            rows = rows.filter(values.from_numpy(_chance([rows["key"]]) < join.rates.max()))
        yield rows


def _labels(join: Join, data: pa.RecordBatch, times: np.ndarray | None) -> dict[str, pa.Array]:
    labels = join.labels
    arrived = np.full(data.num_rows, EVER)
    if labels.arrived and times is not None:
        arrived = times
    elif (array := column(data, labels.arrived)) is not None:
        arrived = instants(array, join.config.timezone, join.config.source.time_format)
    return {
        "label": values.texts(_needed(data, labels.column, "`labels.column`")),
        "arrived": values.from_numpy(np.where(arrived == UNDATED, EVER, arrived)),
        "label_weight": values.from_numpy(_numbers(data, labels.weight, np.nan)),
    }


def _key(join: Join, data: pa.RecordBatch) -> pa.Array:
    """As text, so that 7, "7" and 7.0 meet, and integers of any size stay exact."""
    parts = []
    for name in join.config.join_keys:
        array = _needed(data, name, "the join with the labels")
        if name == join.config.timestamp or values.column_type(array.type) == "time":
            array = values.from_numpy(instants(array, join.config.timezone, join.config.source.time_format))
        parts.append(values.texts(array))
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, "\x1f")


def _chance(columns: list[pa.Array]) -> np.ndarray:
    return hash_ids(columns) / 2.0**64


def _numbers(data: pa.RecordBatch, name: str | None, otherwise: float) -> np.ndarray:
    array = column(data, name)
    return np.full(data.num_rows, otherwise, float) if array is None else values.numbers(array)[0]


def _needed(data: pa.RecordBatch, name: str, user: str) -> pa.Array:
    array = column(data, name)
    if array is None:
        raise UserError(f"The column {name!r} is missing, and {user} needs it.")
    return array
