"""The schema layer's measurements of a window as a whole: its number of rows, and whether it came as it should."""

import numpy as np

from drift_lib.catalog.metrics import ROW_COUNT
from drift_lib.details import Detail
from drift_lib.measurements import Measurement
from drift_lib.model import MIN_ROWS
from drift_lib.packing import fingerprint
from drift_lib.profile.profile import WindowProfile
from drift_lib.series import VOLUME, Series
from drift_lib.windows import Calendar

ROW_COUNT_SERIES = Series("schema", VOLUME, ROW_COUNT)


def row_count(rows: int) -> Measurement:
    return Measurement(ROW_COUNT_SERIES, rows, rows=1)  # the window is the one observation


def measure(profile: WindowProfile, calendar: Calendar, unjudged: WindowProfile | None = None) -> list[Measurement]:
    """`unjudged` is the snapshot before this one, if that has never run and the judge cannot know it."""
    if profile.late:
        return [Measurement(ROW_COUNT_SERIES, profile.rows, enough=False), Measurement(_series("late"), 1)]
    if calendar.unit == "hour" and calendar.repeated(profile.window):
        # Naive timestamps cannot tell apart the two hours that the clock shows alike, so one gets the rows of both.
        measurements = [Measurement(ROW_COUNT_SERIES, profile.volume, enough=False)]
    else:
        measurements = [row_count(profile.volume)]
    if profile.undated:
        note = "Rows whose timestamp is null or unreadable, and the malformed requests of a log, are in no window."
        measurements.append(Measurement(_series("undated_rows"), profile.undated, detail=Detail(note=note)))
    if calendar.unit == "snapshot" and profile.rows >= MIN_ROWS:
        # The judge, which sees the windows in order, compares this with the last snapshot's.
        digest = _digest(profile)
        is_copy = unjudged is not None and _digest(unjudged) == digest
        measurements.append(Measurement(_series("stale_copy"), int(is_copy), detail=Detail(digest=digest)))
    return measurements


def _digest(profile: WindowProfile) -> str:
    return fingerprint([(part.fine, part.sums.astype(np.float32)) for part in profile.parts])


def _series(metric: str) -> Series:
    return Series("schema", VOLUME, metric)
