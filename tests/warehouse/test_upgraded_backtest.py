"""A backtest judges stored profiles, which may be of a segment that the monitor file no longer has."""

import lzma
import sqlite3
from contextlib import closing

import pytest

from tests.warehouse.formats.eventful import DUMPS, story, watch


@pytest.mark.parametrize("dump", sorted(DUMPS.glob("*.sql.xz")), ids=lambda dump: dump.name)
def test_it_shows_no_value_of_a_former_segment_that_is_now_redacted(tmp_path, dump):
    path = tmp_path / "old.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(lzma.decompress(dump.read_bytes()).decode())

    pages = watch(f"sqlite:///{path}", story(), redact=["city"], segments=[]).backtest()

    assert any("city=" in str(page.segment) for _, page in pages)
    assert "Washington" not in repr(pages)
