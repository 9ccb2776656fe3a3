"""Checking hard rules on every row of some windows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.layers import expectations
from drift_lib.layers.rules import Check, Form, Scope
from drift_lib.model import Measurement, Span
from drift_lib.profile.rows import column, members, places
from drift_lib.sources.base import Batch
from drift_lib.spool import spool

ROWS_AT_ONCE = 500_000  # a call to GX has a fixed cost, so it gets many windows' rows together
MOST_WHOLE_CELLS = 50_000_000  # for an expectation that needs all of a window at once

Ask = Callable[[str], list[tuple[Any, ...]]]  # the rows of a query on the table `rows`


def measure(rules: Sequence[Check], batches: Iterable[Batch], windows: list[Span]) -> list[list[Measurement]]:
    by_row, unique, whole = by_scope(rules)
    counts = np.zeros((len(by_row), 2, len(windows)), np.int64)
    kept = schema_of([*unique, *whole])

    def checked() -> Iterator[pa.RecordBatch]:
        nonlocal counts
        for table in in_bulk(rules, batches, windows):
            counts += count_broken(by_row, table, len(windows))
            yield from table.select(kept.names).to_batches() if unique or whole else ()

    with spool() as store:
        store.load("rows", kept, checked())
        found = list(repeats(unique, store.rows))
        for place, table in store.windows(f"{whole_windows(whole, store.rows)} ORDER BY place") if whole else ():
            found += [(place, measurement) for measurement in judge_whole(whole, table)]
    return by_window([*found, *verdicts(by_row, counts)], len(windows))


def by_scope(rules: Sequence[Check]) -> list[list[Check]]:
    """Those on single rows, those on repeats, and those on a whole window."""
    return [[check for check in rules if check.scope == scope] for scope in get_args(Scope)]


def by_window(found: Iterable[tuple[int, Measurement]], windows: int) -> list[list[Measurement]]:
    lists: list[list[Measurement]] = [[] for _ in range(windows)]
    for place, measurement in found:
        lists[place].append(measurement)
    return lists


def in_bulk(rules: Sequence[Check], batches: Iterable[Batch], windows: list[Span]) -> Iterator[pa.Table]:
    """Only what the rules read, in the form that they read it, with each row's window as `place`."""
    schema, waiting = schema_of(rules), []
    for batch in batches:
        place = places(windows, batch.times)
        arrays = [_as(column(batch.data, name), form, len(place)) for name, form in _needs(rules)]
        for name, users in ((check.subject, check.users) for check in rules if check.users):
            line, versions = _needs(rules).index((name, "present")), column(batch.data, users.column)
            bound = np.array(users.uses)[members(versions, users.staged, len(place))]
            arrays[line] = values.from_numpy(np.where(bound, values.to_numpy(arrays[line], np.float64, np.nan), 1.0))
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


def verdicts(rules: Sequence[Check], counts: np.ndarray) -> Iterator[tuple[int, Measurement]]:
    for check, (broken, tested) in zip(rules, counts, strict=True):
        for place in np.flatnonzero(tested).tolist():
            yield place, verdict(check, int(broken[place]), int(tested[place]))


def verdict(check: Check, broken: int, tested: int) -> Measurement:
    kept = (tested - broken) / tested >= check.mostly
    detail = {"rows": broken, "mostly": check.mostly} if broken else None
    status = "ok" if kept else check.severity
    return Measurement(check.subject, None, check.metric, "share", broken / tested, status, detail=detail)


def repeats(rules: Sequence[Check], ask: Ask) -> Iterator[tuple[int, Measurement]]:
    """GX sees repeats only within one batch, so they are counted over all the rows, in DuckDB or Spark."""
    for check in rules:
        keys = schema_of([check]).names
        counted = ask(
            "SELECT place, coalesce(sum(n) FILTER (WHERE n > 1), 0), sum(n) FROM"
            f" (SELECT place, count(*) AS n FROM rows WHERE {keys[1]} IS NOT NULL GROUP BY {', '.join(keys)})"
            " GROUP BY place"
        )
        yield from ((place, verdict(check, int(broken), int(tested))) for place, broken, tested in counted)


def whole_windows(rules: Sequence[Check], ask: Ask) -> str:
    """The query for what these rules read, unless a window of it is too large to hold."""
    names = schema_of(rules).names
    ((most,),) = ask("SELECT coalesce(max(n), 0) FROM (SELECT count(*) AS n FROM rows GROUP BY place)")
    if most * len(names) > MOST_WHOLE_CELLS:
        raise UserError(
            f"The suite's {rules[0].metric} needs a whole window at once, and the limit is {MOST_WHOLE_CELLS:,} cells."
            " Keep to expectations on single rows, or set `source.sample`."
        )
    return f"SELECT {', '.join(names)} FROM rows"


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
    import pandas as pd

    fields = [_field(name, form) for name, form in check.columns.items()] or ["place"]
    frame = table.select(fields).rename_columns(list(check.columns) or fields).to_pandas()
    for name, form in check.columns.items():
        if form == "boolean":
            frame[name] = frame[name].astype(object).map(lambda cell: {"true": True, "false": False}.get(cell, cell))
        elif form == "time":
            frame[name] = pd.to_datetime(frame[name], format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
    wanted = getattr(check.expectation, "type_list", None) or [getattr(check.expectation, "type_", None)]
    return _as_named(frame, check.subject, wanted) if check.columns.get(check.subject) == "number" else frame


def _as_named(frame: Any, name: str, types: Sequence[str | None]) -> Any:
    """Numbers travel as floats, and how wide they were stored depends on the source. So a type holds if they fit it."""
    for kind in (each.lower() for each in types if each and re.fullmatch(r"(?i)(u?int|float)(8|16|32|64)?", each)):
        present = frame.dropna()
        if kind.startswith("float") or (present[name] % 1 == 0).all():
            return present.astype(kind)
    return frame


def _needs(rules: Sequence[Check]) -> list[tuple[str, Form]]:
    return list(dict.fromkeys(need for check in rules for need in check.columns.items()))


def _field(name: str, form: Form) -> str:
    return f"{form}_{name.encode().hex()}"


def schema_of(rules: Sequence[Check]) -> pa.Schema:
    fields = [(_field(name, form), _carrier(form)) for name, form in _needs(rules)]
    return pa.schema([("place", pa.int64()), *fields])


def _carrier(form: Form) -> pa.DataType:
    return pa.float64() if form in ("number", "present") else pa.string()


def _as(array: pa.Array | None, form: Form, rows: int) -> pa.Array:
    if array is None:
        return pa.nulls(rows, _carrier(form))
    if _carrier(form) == pa.string():
        return values.texts(array)
    if form == "number":
        return values.from_numpy(values.numbers(array)[0])
    absent = (values.texts(array) if values.column_type(array.type) == "text" else array).is_null(nan_is_null=True)
    return values.from_numpy(np.where(values.to_mask(absent), np.nan, 1.0))
