"""A sample of a source's rows, and what each column looks like in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.model import ColumnType
from drift_lib.sources import UNDATED, Source
from drift_lib.sources.timestamps import instants

Progress = Callable[[int], None]  # is told of each further number of rows read

_READ_CELLS, _KEPT_CELLS = 20_000_000, 1_500_000
_TIME_WORDS = {"ts", "time", "timestamp", "date", "datetime", "dt", "ds", "day", "at", "epoch", "created"}


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    stored: ColumnType
    text: pa.Array

    @cached_property
    def words(self) -> list[str]:
        """Those of the name: "isFraud" and "is_fraud" both have "is" and "fraud"."""
        return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower())

    def named(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, "_".join(self.words)))

    @property
    def filled(self) -> int:
        return int(len(self.text) - self.text.null_count)

    @cached_property
    def counts(self) -> dict[str, int]:
        """Each value's rows, the most common first."""
        found = pc.value_counts(self.text.drop_null())
        pairs = zip(found.field(0).to_pylist(), found.field(1).to_pylist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    @cached_property
    def codes(self) -> np.ndarray:
        return values.categories(self.text)[1].astype(np.int64)

    @cached_property
    def numbers(self) -> np.ndarray:
        return values.numbers(self.text)[0]

    @cached_property
    def finite(self) -> np.ndarray:
        return self.numbers[np.isfinite(self.numbers)]

    @cached_property
    def is_numeric(self) -> bool:
        unreadable = values.numbers(self.text)[1]
        return len(self.finite) > 10 * (0 if unreadable is None else int(unreadable.sum()))

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and bool((self.finite % 1 == 0).all())

    @property
    def is_unique(self) -> bool:
        return len(self.counts) >= max(2, 0.999 * self.filled)

    def has(self, pattern: str) -> bool:
        return bool(pc.match_substring_regex(self.text, pattern).true_count)

    @cached_property
    def is_time(self) -> bool:
        if not self.filled or (self.is_numeric and not _TIME_WORDS & set(self.words)):
            return False
        if self.is_numeric and self.finite.max() < 1e6 and not {"date", "timestamp", "ts"} & set(self.words):
            return False  # more likely a duration than a spreadsheet's count of days
        try:
            return bool((instants(self.text.drop_null()[:2000], "UTC") != UNDATED).mean() > 0.8)
        except UserError:  # dates, though it is not yet known whether the day comes first
            return True


def look(source: Source, progress: Progress) -> list[Column]:
    """Rows at even steps through the source, or through its first part if it is large."""
    types = source.columns()
    wanted = [name for name, kind in types.items() if kind != "other"]
    most = max(2000, min(100_000, _KEPT_CELLS // max(len(wanted), 1)))
    kept = {name: pa.nulls(0, pa.string()) for name in wanted}
    read, step = 0, 1
    for batch in source.batches(wanted):
        rows = batch.data.num_rows
        while (read + rows) // step > most:
            step *= 2
            kept = {name: text[::2] for name, text in kept.items()}
        places = values.from_numpy(np.arange(-read % step, rows, step))
        present = set(batch.data.schema.names)
        for name, text in kept.items():
            more = values.texts(batch.data[name].take(places)) if name in present else pa.nulls(len(places), text.type)
            kept[name] = pa.concat_arrays([text, more])
        read += rows
        progress(rows)
        if read * len(wanted) >= _READ_CELLS:
            break
    if not read:
        raise UserError("The data has no rows, so there is nothing to propose a monitor from.")
    return [Column(name, kind, kept.get(name, pa.nulls(0, pa.string()))) for name, kind in types.items()]
