from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from drift_lib.errors import UserError
from drift_lib.sources import UNDATED, Clock
from drift_lib.sources.timestamps import instants
from tests.sources.reading import saved, second, span, times

ZONE = "America/New_York"
MOMENT = second("2025-03-14T19:30")  # 15:30 in New York
MIDNIGHT = second("2025-03-14T04:00")


def seconds(values, time_format=None):
    return [None if time == UNDATED else time / 10**6 for time in instants(pa.array(values), ZONE, time_format)]


@pytest.mark.parametrize(
    "value",
    [
        *("2025-03-14T15:30:00", "2025-03-14 15:30", " 2025/3/14 15:30:00.000000000 ", "20250314T153000"),
        *("2025-03-14T19:30:00Z", "2025-03-14 20:30:00+01", "2025-03-15 01:00:00 +0530", "2025-03-14 19:30:00 UTC"),
        *("14/03/2025 15:30", "3/14/25 3:30 PM", "14.03.2025, 15:30:00", "14-MAR-25 03.30.00 pm"),
        *("March 14th, 2025 at 3:30pm", "Fri, 14 Mar 2025 19:30:00 GMT", "2025-03-14T15:30-04:00[America/New_York]"),
        *(MOMENT, MOMENT * 10**3, MOMENT * 10**6, MOMENT * 10**9, float(MOMENT), str(MOMENT), f"{MOMENT}000.0"),
        *(20250314153000, 45730.6458333, datetime(2025, 3, 14, 15, 30), datetime(2025, 3, 14, 19, 30, tzinfo=UTC)),
    ],
)
def test_spellings_of_one_moment(value):
    assert seconds([value, None]) == [MOMENT, None]


@pytest.mark.parametrize("value", [date(2025, 3, 14), "2025-03-14", "14 March 2025", 20250314, "20250314", "3/14/2025"])
def test_a_date_is_its_local_midnight(value):
    assert seconds([value]) == [MIDNIGHT]


@pytest.mark.parametrize("value", ["soon", "", "2025-02-30", "2025-03-14 25:00", "9999-12-31", "0", "14/14/2025"])
def test_an_unreadable_value_is_undated_and_costs_no_other(value):
    assert seconds(["2025-03-14", value, "2025-03-14T19:30Z"]) == [MIDNIGHT, None, MOMENT]


@pytest.mark.parametrize("value", ["29 Feb 2025", "2025/13/1", "2025/0/10", "20250431", "0201-01-12", "12:30", "now"])
def test_a_date_is_never_made_up(value):
    assert seconds([value, "29 Feb 2024"]) == [None, second("2024-02-29T05:00")]


def test_an_iso_date_among_dates_with_the_day_first():
    assert seconds(["14/03/2025", "2025-03-04"]) == [MIDNIGHT, second("2025-03-04T05:00")]


def test_an_offset_after_gmt_is_ahead_of_utc():
    assert seconds(["14 Mar 2025 20:30 GMT+1"]) == [MOMENT]


def test_summer_time_goes_on_after_2037():
    assert seconds([datetime(2040, 7, 1, 12)]) == [second("2040-07-01T16:00")]


def test_fractions_and_twelve_o_clock():
    values = ["14/03/2025 12:00:00.25 AM", "14/03/2025 12:00 PM", f"{MOMENT}.5"]
    assert seconds(values) == [MIDNIGHT + 0.25, MIDNIGHT + 12 * 3600, MOMENT + 0.5]


@pytest.mark.parametrize("zone", [ZONE, "Europe/Lisbon", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"])
def test_wall_clock_times_agree_with_pandas_all_year(zone):
    wall = pd.date_range("2025-01-01", "2026-01-01", freq="17min", unit="us")
    expected = wall.tz_localize(zone, ambiguous=np.ones(len(wall), bool), nonexistent="NaT")
    assert (instants(pa.array(wall), zone) == expected.asi8)[expected.notna()].all()


def test_the_repeated_hour_is_two_hours_when_offsets_tell_them_apart():
    first, again = seconds(["2025-11-02T01:30-04:00", "2025-11-02T01:30-05:00"])
    assert again - first == 3600


def test_a_row_at_midnight_is_in_the_later_window(tmp_path):
    source = saved(tmp_path, "ts,x\n2025-01-02 00:00:00,1\n", clock=Clock("ts"))
    assert times(source, span("2025-01-01", "2025-01-02")) == []
    assert len(times(source, span("2025-01-02", "2025-01-03"))) == 1


def test_an_order_that_nothing_settles_is_refused():
    with pytest.raises(UserError, match=r"03/04/2025.*time_format"):
        seconds(["03/04/2025", "05/04/2025"])
    with pytest.raises(UserError, match="others the month"):
        seconds(["13/04/2025", "04/13/2025"])


def test_a_format_settles_it():
    assert seconds(["03/04/2025"], "%d/%m/%Y") == [second("2025-04-03T04:00")]
    assert seconds(["03/04/2025"], "%m/%d/%Y") == [second("2025-03-04T05:00")]
    assert seconds(["25|073 15h30", "x", None], "%y|%j %Hh%M") == [MOMENT, None, None]


def test_the_order_is_settled_by_the_whole_column(tmp_path):
    source = saved(tmp_path, "ts,x\n" + "03/04/2025,1\n" * 300_000 + "13/04/2025,1\n", clock=Clock("ts"))
    assert len(times(source, span("2025-04-03", "2025-04-04"))) == 300_000
