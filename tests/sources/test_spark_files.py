import pandas as pd

from drift_lib.sources import Clock, open_source


def test_int96_timestamps_are_instants_whatever_the_monitors_zone(tmp_path):
    moment = pd.Timestamp("2025-03-01 22:00", tz="UTC")
    pd.DataFrame({"ts": [moment]}).to_parquet(
        tmp_path / "rows.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    (batch,) = open_source(tmp_path / "rows.parquet", Clock("ts", "Asia/Tokyo")).batches([])
    assert batch.times.tolist() == [moment.timestamp() * 1e6]
