"""Joining labels to rows. A row takes the latest label that came before its window matured, and is never multiplied."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.labels.outcomes import CELLS, Outcomes
from drift_lib.labels.reading import EVER, LABEL_SCHEMA, Join, label_rows, scored_rows
from drift_lib.profile.rows import MICROSECONDS
from drift_lib.sources.base import Batch
from drift_lib.spool import spool

MOST_ROWS = 1_000_000  # of one window; a larger one is measured on a stable sample of about this many
MOST_RECURRING = 0.01  # the share of rows whose key may also be another row's, as strays
_BINARY = dict.fromkeys(["1", "true", "yes", "y", "t"], 1) | dict.fromkeys(["0", "false", "no", "n", "f"], 0)

# DuckDB and Spark both run this module's SQL.
_LATEST = """
    SELECT labels.key, cut, label, arrived, label_weight, count(*) OVER (PARTITION BY labels.key, cut) AS versions,
        row_number() OVER (PARTITION BY labels.key, cut ORDER BY arrived DESC, labels.rowid DESC) AS age
    FROM (SELECT DISTINCT key, cut FROM rows) AS cuts JOIN labels ON labels.key = cuts.key AND arrived < cut
"""
_JOINED = f"""latest.label, latest.arrived, latest.label_weight, latest.versions
    FROM rows LEFT JOIN (SELECT * FROM ({_LATEST}) WHERE age = 1) AS latest
    ON latest.key = rows.key AND latest.cut = rows.cut
"""
_OWN = "CASE WHEN arrived < cut THEN label END AS label, arrived, label_weight, 1 AS versions FROM rows"

Ask = Callable[[str], list[tuple[Any, ...]]]  # the rows of a query on the tables `rows` and `labels`


@dataclass
class Joined:
    """One window."""

    place: int
    outcomes: Outcomes
    versions: list[str | None]  # that the last column of `outcomes.segments` points into
    strange: Counter[str] = field(default_factory=Counter)  # labels that are none of the model's classes
    corrected: int = 0  # rows that have had more than one label
    unmatched: int | None = None  # labels that arrived in this window for no known row


def joined(join: Join, rows: Iterable[Batch], labels: Iterable[Batch] | None, first: int = 0) -> Iterator[Joined]:
    """Each window that has rows, in order, from place `first`. Earlier ones only help to tell which ids are known."""
    with spool() as store:
        store.load("rows", join.row_schema, scored_rows(join, rows, labels is None))
        if labels is not None:
            store.load("labels", LABEL_SCHEMA, label_rows(join, labels))
        query, unmatched = prepare(join, store.rows, labels is None, first)
        # With no loop variable, a window's table is freed before its outcomes are worked on.
        found = store.windows(f"{query} ORDER BY place")
        yield from starmap(lambda place, table: as_outcomes(join, place, table, unmatched.get(place)), found)


def prepare(join: Join, ask: Ask, own_labels: bool, first: int) -> tuple[str, dict[int, int]]:
    """The query that gives each row its label, and how many labels in each window have no row."""
    kept = ", ".join(f"rows.{name}" for name in join.row_schema.names if name not in LABEL_SCHEMA.names)
    query = f"SELECT {kept}, {_OWN if own_labels else _JOINED} WHERE place >= {first} AND usable"
    if own_labels:
        return query, {}
    recurring = "SELECT count(DISTINCT (key, version)), count(DISTINCT (key, version, time, score_0)) FROM rows"
    check_key(join, *ask(f"{recurring} WHERE key IS NOT NULL")[0])
    return query, _unmatched(join, ask)


def check_key(join: Join, keys: int, rows: int) -> None:
    """Copies of a row do not count against its key: a load that ran twice is the schema layer's to find."""
    if rows - keys > max(MOST_RECURRING * rows, 1):
        names = list(join.config.join_keys)
        raise UserError(
            f"The join key {', '.join(names)} recurs in {1 - keys / rows:.0%} of the rows, so a label cannot tell its"
            f" row. Use a compound key, such as `labels.join_on: [{', '.join([*names, join.config.timestamp])}]`."
        )


def as_outcomes(join: Join, place: int, table: pa.Table, unmatched: int | None) -> Joined:
    def array(name: str) -> pa.Array:
        return table[name].combine_chunks()

    def floats(name: str, missing: float = np.nan) -> np.ndarray:
        return values.to_numpy(array(name), np.float64, missing)

    def matrix(names: Iterable[str]) -> np.ndarray:
        return np.column_stack([np.zeros((len(table), 0)), *map(floats, names)])

    label, strange = _classes(join, array("label"))
    weight = np.where(np.isnan(floats("label_weight")), floats("weight"), floats("label_weight"))
    weight = np.where(np.isfinite(weight) & (weight >= 0), weight, 1) / join.rates[place]
    weight /= join.config.source.sample or 1  # so that totals are those of all rows
    versions, version = values.categories(array("version"))
    segments = np.column_stack([matrix(f"segment_{i}" for i in range(len(join.segments))), version]).astype(np.int16)
    outcomes = Outcomes(
        np.full(len(table), join.windows[place].start if join.windows else 0),
        matrix(f"score_{i}" for i in range(len(join.model.outputs))),
        floats("threshold"),
        label,
        (floats("arrived", EVER) - floats("closed")) / MICROSECONDS,
        weight,
        matrix(CELLS if join.model.business else ()),
        segments,
    )
    if not (weight > 0).all():
        outcomes = outcomes[weight > 0]
    corrected = int((floats("versions") > 1).sum())
    return Joined(place, outcomes, [*versions.to_pylist(), None], strange, corrected, unmatched)


def _classes(join: Join, labels: pa.Array) -> tuple[np.ndarray, Counter[str]]:
    if join.model.task == "regression":
        numbers, unreadable = values.numbers(labels)
        count = 0 if unreadable is None else int(unreadable.sum())
        return np.where(np.isfinite(numbers), numbers, np.nan), +Counter({"(not a number)": count})
    distinct, found = values.categories(labels)
    names = distinct.to_pylist()
    if join.model.task == "multiclass":
        known = {values.spelled(name): place for place, name in enumerate(join.model.scores)}
        codes = np.array([*(known.get(name, -1) for name in names), np.nan])
    elif join.labels.positive is not None:
        codes = np.array([*(name == values.spelled(join.labels.positive) for name in names), np.nan], float)
    else:
        codes = np.array([*(_BINARY.get(name.lower(), -1) for name in names), np.nan])
    counts = np.bincount(found, minlength=len(codes))
    strange = Counter({name: int(counts[place]) for place, name in enumerate(names) if codes[place] < 0})
    if join.model.task == "binary":
        if strange.total() > max(counts[:-1].sum() / 2, 5):
            raise UserError(
                f"The labels in {join.labels.column!r} are not 0/1, true/false or yes/no. Name the positive class"
                " in `labels.positive`."
            )
        codes[codes < 0] = np.nan
    return codes[found], strange


def _unmatched(join: Join, ask: Ask) -> dict[int, int]:
    """By the window in which they arrived. A label that comes after its row has matured counts too."""
    if not join.windows or not join.labels.arrived or join.rates.min() < 1 or join.config.source.sample:
        return {}
    counted = ask(
        f"""SELECT arrived_in, count(*)
            FROM labels ANTI JOIN rows ON rows.key = labels.key AND labels.arrived < rows.cut
            WHERE arrived_in >= 0 AND arrived < {join.as_of * MICROSECONDS} GROUP BY arrived_in"""
    )
    return dict(counted)
