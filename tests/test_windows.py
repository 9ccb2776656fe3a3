from itertools import pairwise

import pandas as pd
import pytest

from drift_lib import Monitor
from drift_lib.model import Span
from drift_lib.windows import HOUR, Calendar


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kathmandu", "America/Santiago"])
@pytest.mark.parametrize("unit", ["hour", "day", "week", "month"])
def test_windows_tile_a_year_and_their_labels_read_back(unit, zone):
    calendar = Calendar(unit, zone)
    windows = calendar.windows(calendar.span("2025-01-01", "2025-12-31"))
    assert len(windows) == {"hour": 8760, "day": 365, "week": 53, "month": 12}[unit]
    for window, following in pairwise(windows):
        assert calendar.floor(following - 1) == window == calendar.span(calendar.label(window)).start


def test_days_of_23_and_25_hours_lose_no_row_and_raise_nothing():
    ts = pd.date_range("2025-01-06", "2025-11-10", freq="6min", tz="America/New_York", inclusive="left")
    keys = {"name": "m", "timestamp": "ts", "timezone": "America/New_York", "layers": ["schema"]}
    watching = Monitor(
        keys | {"reference": {"from": "2025-01-06", "to": "2025-02-28"}}, data=pd.DataFrame({"ts": ts, "x": 1})
    )
    assert set(watching.backfill().statuses.values()) == {"ok"}
    counts = watching.view("window_status").row_count
    assert counts.sum() == (ts >= "2025-03-01").sum() and counts.value_counts().to_dict() == {240: 252, 230: 1, 250: 1}


@pytest.mark.parametrize(
    ("unit", "last_row", "kept"),
    [
        ("day", "2025-03-07T09:00", False),
        ("day", "2025-03-07T17:30", True),
        ("day", "2025-03-07", True),
        ("week", "2025-03-04", False),
    ],
)
def test_a_last_window_that_the_data_only_begins_is_left_for_later(unit, last_row, kept):
    calendar = Calendar(unit)
    last = calendar.span(last_row).start
    assert (calendar.covered(Span(last - 1000 * HOUR, last + 1)).end > calendar.floor(last)) == kept
