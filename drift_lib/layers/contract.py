"""Checking hard rules on every row of some windows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.layers import expectations
from drift_lib.layers.rules import Check, Form
from drift_lib.model import Measurement, Span
from drift_lib.profile.fold import column, places
from drift_lib.sources.base import Batch
from drift_lib.spool import Spool, spool

ROWS_AT_ONCE = 500_000  # a call to GX has a fixed cost, so it gets many windows' rows together
MOST_WHOLE_CELLS = 50_000_000  # for an expectation that needs all of a window at once


def measure(rules: Sequence[Check], batches: Iterable[Batch], windows: list[Span]) -> list[list[Measurement]]:
    by_row = [check for check in rules if check.scope == "row"]
    whole = [check for check in rules if check.scope != "row"]
    counts = np.zeros((len(by_row), 2, len(windows)), np.int64)
    found: list[list[Measurement]] = [[] for _ in windows]

    def checked() -> Iterator[pa.RecordBatch]:
        nonlocal counts
        for table in in_bulk(rules, batches, windows):
            counts += count_broken(by_row, table, len(windows))
            yield from table.select(_schema(whole).names).to_batches() if whole else ()

    with spool() as store:
        store.load("rows", _schema(whole), checked())
        for place, measurement in _whole_windows(whole, store):
            found[place].append(measurement)
    for check, (broken, tested) in zip(by_row, counts, strict=True):
        for place in np.flatnonzero(tested):
            found[place].append(verdict(check, int(broken[place]), int(tested[place])))
    return found


def in_bulk(rules: Sequence[Check], batches: Iterable[Batch], windows: list[Span]) -> Iterator[pa.Table]:
    """Only what the rules read, in the form that they read it, with each row's window as `place`."""
    schema, waiting = _schema(rules), []
    for batch in batches:
        place = places(windows, batch.times)
        arrays = [_as(column(batch.data, name), form, len(place)) for name, form in _needs(rules)]
        converted = pa.RecordBatch.from_arrays([values.from_numpy(place.astype(np.int64)), *arrays], schema=schema)
        waiting.append(converted.filter(values.from_numpy(place >= 0)))
        if sum(map(len, waiting)) * max(len(schema), 10) >= ROWS_AT_ONCE * 10:
            yield pa.Table.from_batches(waiting, schema)
            waiting = []
    yield pa.Table.from_batches(waiting, schema)


def count_broken(rules: Sequence[Check], table: pa.Table, windows: int) -> np.ndarray:
    """For each rule on single rows: how many rows of each window break it, and how many it applies to."""
    counts = np.zeros((len(rules), 2, windows), np.int64)
    place = table["place"].to_numpy()
    for line, check in enumerate(rules if len(table) else ()):
        frame = _frame(check, table)
        result = _result(check, frame)
        about_nulls = "null" in check.expectation.expectation_type
        tested = place if about_nulls else place[frame.notna().any(axis=1).to_numpy()]
        counts[line, 1] = np.bincount(tested, minlength=windows)
        if place.min() == place.max():
            counts[line, 0, place[0]] = result.result["unexpected_count"]
        elif result.result["unexpected_count"]:
            counts[line, 0] = np.bincount(
                place[expectations.unexpected_rows(frame, check.expectation)], minlength=windows
            )
    return counts


def verdict(check: Check, broken: int, tested: int) -> Measurement:
    kept = (tested - broken) / tested >= check.mostly
    detail = {"rows": broken, "mostly": check.mostly} if broken else None
    status = "ok" if kept else check.severity
    return Measurement(check.subject, None, check.metric, "share", broken / tested, status, detail=detail)


def _whole_windows(rules: Sequence[Check], store: Spool) -> Iterator[tuple[int, Measurement]]:
    for check in rules:
        if check.scope == "unique":  # GX sees repeats only within one batch, so they are counted over the spool
            ((name, form),) = check.columns.items()
            key = _field(name, form)
            counted = store.rows(
                "SELECT place, coalesce(sum(n) FILTER (n > 1), 0), sum(n) FROM"
                f" (SELECT place, count(*) AS n FROM rows WHERE {key} IS NOT NULL GROUP BY place, {key}) GROUP BY place"
            )
            yield from ((place, verdict(check, int(broken), int(tested))) for place, broken, tested in counted)
    others = [check for check in rules if check.scope == "window"]
    if not others:
        return
    ((most,),) = store.rows("SELECT coalesce(max(n), 0) FROM (SELECT count(*) AS n FROM rows GROUP BY place)")
    if most * len(_schema(others)) > MOST_WHOLE_CELLS:
        raise UserError(
            f"The suite's {others[0].metric} needs a whole window at once, and the limit is {MOST_WHOLE_CELLS:,} cells."
            " Keep to expectations on single rows, or set `source.sample`."
        )
    for place, table in store.windows(f"SELECT {', '.join(_schema(others).names)} FROM rows ORDER BY place"):
        yield from ((place, measurement) for measurement in judge_whole(others, table))


def judge_whole(rules: Sequence[Check], table: pa.Table) -> Iterator[Measurement]:
    """Expectations on a whole window, such as on its mean."""
    for check in rules:
        kept = _result(check, _frame(check, table)).success
        yield Measurement(check.subject, None, check.metric, "flag", int(not kept), "ok" if kept else check.severity)


def _result(check: Check, frame: Any) -> Any:
    (result,) = expectations.validate(
        frame, [check.expectation], {"result_format": "BASIC", "partial_unexpected_count": 0}
    )
    if expectations.raised(result):  # its message may quote values
        raise UserError(f"Great Expectations could not evaluate {check.metric} on {check.subject!r}. Check its types.")
    return result


def _frame(check: Check, table: pa.Table) -> Any:
    fields = [_field(name, form) for name, form in check.columns.items()] or ["place"]
    return table.select(fields).rename_columns(list(check.columns) or fields).to_pandas()


def _needs(rules: Sequence[Check]) -> list[tuple[str, Form]]:
    return list(dict.fromkeys(need for check in rules for need in check.columns.items()))


def _field(name: str, form: Form) -> str:
    return f"{form}_{name.encode().hex()}"


def _schema(rules: Sequence[Check]) -> pa.Schema:
    fields = [(_field(name, form), pa.string() if form == "text" else pa.float64()) for name, form in _needs(rules)]
    return pa.schema([("place", pa.int64()), *fields])


def _as(array: pa.Array | None, form: Form, rows: int) -> pa.Array:
    if array is None:
        return pa.nulls(rows, pa.string() if form == "text" else pa.float64())
    if form == "text":
        return values.texts(array)
    if form == "number":
        return values.from_numpy(values.numbers(array)[0])
    absent = (values.texts(array) if values.column_type(array.type) == "text" else array).is_null(nan_is_null=True)
    return values.from_numpy(np.where(values.to_mask(absent), np.nan, 1.0))
