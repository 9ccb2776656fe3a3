"""What the tests of sources share."""

from datetime import datetime

from drift_lib.config import SourceConfig
from drift_lib.model import Span
from drift_lib.sources import open_source
from drift_lib.values import texts


def second(moment):
    return int(datetime.fromisoformat(moment + ("" if "+" in moment else "+00:00")).timestamp())


def span(start, end):
    return Span(*(second(moment if "T" in moment else f"{moment}T00:00") for moment in (start, end)))


def cells(source, column, within=None):
    return [cell for batch in source.batches([column], within) for cell in texts(batch.data.column(column)).to_pylist()]


def times(source, within=None):
    return [time for batch in source.batches([], within) for time in batch.times.tolist()]


def saved(folder, content, name="data.csv", clock=None, **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return open_source(SourceConfig(path=str(folder / name), **options), clock)
