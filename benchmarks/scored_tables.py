"""Write scored rows and their labels, a part at a time.

python scored_tables.py FOLDER START DAYS ROWS_A_DAY FEATURES
python scored_tables.py FOLDER --copy URL     also as CSV, and unless URL is empty, as the table drift_bench
"""

import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from tables import table


def write(folder: Path, start: str, days: int, rows: int, features: int) -> None:
    random, total, size = np.random.default_rng(1), days * rows, min(500_000, 10_000_000 // features)
    folder.mkdir()
    with ExitStack() as stack:
        writers: dict[str, pq.ParquetWriter] = {}
        for first in range(0, total, size):
            ids = np.arange(first, min(first + size, total))
            frame = table(random, len(ids), features - features // 4, features // 4)
            frame["id"], frame["ts"] = ids, np.datetime64(start, "s") + ids * 86_400 // rows
            frame["segment"] = pd.Categorical.from_codes(random.integers(0, 20, len(ids)), [f"s{i}" for i in range(20)])
            frame["score"] = 1 / (1 + np.exp(3 - 1.2 * frame.n0))
            arrived = frame.ts + pd.to_timedelta(random.integers(0, 3 * 86_400, len(ids)), "s")
            labels = pd.DataFrame({"id": ids, "label": random.random(len(ids)) < frame.score, "arrived": arrived})
            for name, part in (("rows", frame), ("labels", labels)):
                arrow = pa.Table.from_pandas(part)
                if name not in writers:
                    writers[name] = stack.enter_context(pq.ParquetWriter(folder / f"{name}.parquet", arrow.schema))
                writers[name].write_table(arrow, row_group_size=125_000)


def copy(folder: Path, url: str) -> None:
    rows = pd.read_parquet(folder / "rows.parquet")
    rows.to_csv(folder / "rows.csv", index=False)
    if url:
        with sa.create_engine(url).begin() as connection:
            rows[:0].to_sql("drift_bench", connection, if_exists="replace", index=False)
            with connection.connection.cursor().copy("COPY drift_bench FROM STDIN (FORMAT csv, HEADER)") as load:
                load.write((folder / "rows.csv").read_bytes())
            connection.exec_driver_sql("CREATE INDEX ON drift_bench (ts); ANALYZE drift_bench")


if __name__ == "__main__":
    if sys.argv[2] == "--copy":
        copy(Path(sys.argv[1]), sys.argv[3])
    else:
        write(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
