"""`floor`, `end` and `windows` cut the same windows, however a zone's clocks have moved."""

from datetime import datetime
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_lib.model import Span
from drift_lib.windows import DAY, HOUR, MINUTE, Calendar

CHANGES = [
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),  # back by half an hour
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),  # and forward
    ("Pacific/Chatham", "2025-04-05T14:00Z"),  # at a quarter to the hour
    ("Antarctica/Troll", "2025-10-26T01:00Z"),  # back by two hours
    ("America/Havana", "2025-11-02T05:00Z"),  # midnight comes twice
    ("America/Santiago", "2025-09-07T04:00Z"),  # there is no midnight
    ("America/St_Johns", "2010-11-07T02:31Z"),  # from 00:01 back into the day before
    ("Asia/Pyongyang", "2018-05-04T15:00Z"),  # from 23:30 to midnight
    ("Asia/Kathmandu", "1985-12-31T18:30Z"),  # forward by a quarter of an hour
    ("Africa/Monrovia", "1972-01-07T00:44:30Z"),  # from an offset with seconds
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # a day is skipped
    ("Pacific/Kwajalein", "1969-09-30T13:00Z"),  # a day is repeated
]


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(distance=st.integers(-3 * HOUR, 3 * HOUR) | st.integers(-2 * DAY, 2 * DAY))
def test_a_moment_is_in_one_window_however_that_is_found(zone, change, distance):
    changed = int(datetime.fromisoformat(change).timestamp())
    moment = changed + distance
    for unit in ("hour", "day", "week", "month"):
        calendar = Calendar(unit, zone)
        window = calendar.floor(moment)
        assert window <= moment < calendar.end(window)
        windows = calendar.windows(Span(min(moment, changed) - 2 * HOUR, max(moment, changed) + 2 * HOUR))
        assert window in windows
        for start, following in pairwise(windows):
            assert calendar.floor(start) == calendar.floor(following - 1) == start
            assert calendar.span(calendar.label(start)).start == start


@pytest.mark.parametrize("day", ["2025-04-06", "2025-10-05"])
def test_a_change_of_half_an_hour_makes_one_long_window(day):
    calendar = Calendar("hour", "Australia/Lord_Howe")
    minutes = {
        calendar.label(each): (calendar.end(each) - each) / MINUTE for each in calendar.windows(calendar.span(day))
    }
    assert minutes.pop(f"{day} 01:00") == 90
    assert set(minutes.values()) == {60}
