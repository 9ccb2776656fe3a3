"""Looking inside the bin `(rare)`, which may hold most of a column's rows.

Its values are spread over buckets by a hash. That tells when rows move among them, and stores none of them.
"""

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.details import BinShare, Detail
from drift_lib.profile.bins import ColumnCounts, OddRows
from drift_lib.profile.sample import hash_ids
from drift_lib.stats.excess_distance import excess_distance

BUCKETS = 1024  # so that some hundreds of values mostly have one each, and a window's counts stay near a kilobyte
NOTABLE_SHARE = 0.01  # of a batch's rows, for a bucket's values to be tracked by name
LEAST_NAMED_RISE = 0.02  # in a value's share of the rows


def buckets_of(distinct: pa.Array) -> np.ndarray:
    return (hash_ids([distinct]) % np.uint64(BUCKETS)).astype(np.intp)


def shift(window: ColumnCounts, reference: ColumnCounts, in_reference: bool) -> OddRows | None:
    """Count the rows that have moved from some rare values to others, and name the value that gained most."""
    if window.lumped is None or reference.lumped is None:
        return None
    now = window.lumped
    # One of the reference's own windows must not be compared with itself.
    was = np.maximum(reference.lumped - now, 0) if in_reference else reference.lumped
    excess = excess_distance(was, now)
    if excess is None:
        return None
    rows = float(now.sum())
    gains = [_gain(value, count, window, reference) for value, count in (window.rare_values or {}).items()]
    named = [gain for gain in gains if gain.now - gain.was >= LEAST_NAMED_RISE]
    detail = Detail(column=window.name, bins=named) if named else None
    return OddRows("rare_shift_share", max(excess.value, 0) * rows, 0.0, detail, error=excess.error * rows)


def _gain(value: str, rows: int, window: ColumnCounts, reference: ColumnCounts) -> BinShare:
    """The reference's share is that of the value's bucket, and so may be a little too high."""
    assert reference.lumped is not None
    [bucket] = buckets_of(values.from_texts([value]))
    was = float(reference.lumped[bucket] / reference.rows)
    return BinShare(value, round(was, 6), round(rows / window.rows, 6), kind="value")
