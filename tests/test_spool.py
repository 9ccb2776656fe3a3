import numpy as np
import pyarrow as pa

from drift_lib import spool


def test_too_little_memory_is_raised_and_loses_or_repeats_no_row(monkeypatch):
    monkeypatch.setattr(spool, "MEGABYTES", 2)
    number = np.random.default_rng(0).permutation(600_000)
    rows = pa.table({"window_index": number % 3, "key": pa.array(number).cast(pa.string())})
    with spool.spool() as store:
        store.load("rows", rows.schema, rows.to_batches(150_000))
        found = store.windows(
            "SELECT window_index, key FROM rows JOIN rows AS same USING (window_index, key) ORDER BY window_index"
        )
        assert [(window_index, len(table)) for window_index, table in found] == [
            (0, 200_000),
            (1, 200_000),
            (2, 200_000),
        ]
