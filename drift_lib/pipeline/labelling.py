"""Running the performance layer, which joins labels in a pass of its own and restates windows until they mature."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from drift_lib.labels import pooling
from drift_lib.labels.baseline import LabelBaseline, learn
from drift_lib.labels.join import MOST_ROWS, Joined
from drift_lib.labels.outcomes import Outcomes
from drift_lib.labels.reading import Join
from drift_lib.layers.performance import Performance, label_notes
from drift_lib.model import Measured, Measurement, Span
from drift_lib.pipeline import origins
from drift_lib.pipeline.job import Job
from drift_lib.profile.reference import Reference, fingerprint
from drift_lib.warehouse import evidence, references, tables
from drift_lib.windows import now


def measure(job: Job, windows: Sequence[int], as_of: int | None = None) -> list[Measured]:
    """These windows, and the earlier ones that were not mature when they were last measured."""
    config, calendar, as_of = job.config, job.config.calendar, now() if as_of is None else as_of
    assert config.labels
    with job.warehouse.reading() as connection:
        earlier = tables.layers.c.window_start < max(windows)
        young = evidence.layer_windows(connection, job.monitor, "performance", earlier, provisional=True)
        wanted = sorted({*windows, *young})
        stored = evidence.window_rows(connection, job.monitor, wanted[0], wanted[-1])
    known = job.validities()
    versions = {each.version for window in wanted for each in references.in_force(known, window).values()}
    segments = job.reference(references.in_force(known, wanted[-1])[None].version).layout.segments
    streams = {
        v: Performance(config, baseline(job, job.reference(v), segments, as_of), segments, as_of)
        for v in sorted(versions)
    }

    # Pools reach back to their starts. Before those, rows are read only to tell which labels have no row.
    units = {unit for stream in streams.values() for unit in stream.pools.values()}
    start = min([wanted[0], *(pooling.pool_start(unit, config.timezone, wanted[0]) for unit in units)])
    reach = config.labels.matures_in if job.engine.labels is not None and config.labels.arrived else 0
    read = (
        wanted
        if calendar.unit == "snapshot"
        else calendar.windows(Span(min(start, wanted[0] - reach), calendar.end(wanted[-1])))
    )
    usual = np.median([row.row_count or 0 for row in stored.values()] or [0])
    rows = np.array([stored[window].row_count or 0 if window in stored else usual for window in read])
    join = Join(
        config, [Span(w, calendar.end(w)) for w in read], as_of, segments, MOST_ROWS / np.maximum(rows, MOST_ROWS)
    )
    scanned = [(stored[w].row_count or 0) * (config.source.sample or 1) if w in stored else 0 for w in read]
    first = next(place for place, window in enumerate(read) if window >= start)
    earliest = min(stream.baseline.earliest for stream in streams.values())

    applying = [{name: each.version for name, each in references.in_force(known, w).items()} for w in read]

    def measured(joined: Iterator[Joined], places: range) -> Iterator[tuple[int, list[Any]]]:
        for place, window in _every_place(joined, places.start, places.stop):
            parts, staged = {}, [name for name in applying[place] if name]
            for name, version in applying[place].items():
                if version in streams:
                    shown = window.versions if window and name is None else None
                    mine = _of_version(window, name, staged) if window else None
                    parts[version] = streams[version].measure(read[place], mine, shown)
            if window and applying[place][None] in parts:
                parts[applying[place][None]] += label_notes(config, window)
            elif main := streams.get(applying[place][None]):
                parts[applying[place][None]] += main.unobserved(scanned[place])
            yield place, list(parts.items())

    by_window = {}
    for place, parts in job.engine.join(join, measured, _whole_pools(read, first, units, config.timezone), earliest):
        job.progress("Joining labels", place - first, len(read) - first)
        by_window[read[place]] = {version: [Measurement(*m) for m in some] for version, some in parts if some}
    found = []
    for window in wanted:
        late = window in stored and stored[window].late
        mature = as_of >= calendar.end(window) + config.labels.matures_in
        found.append(Measured(window, {} if late else by_window.get(window, {}), late or not mature))
    return found


def _whole_pools(windows: Sequence[int], first: int, units: set[str], timezone: str) -> list[range]:
    """The shortest runs of places that split no pool, and so can be measured apart."""
    pools = [{(unit, pooling.pool_start(unit, timezone, window)) for unit in units} for window in windows]
    cuts = [place for place in range(first + 1, len(windows)) if not pools[place] & pools[place - 1]]
    return [range(*pair) for pair in pairwise([first, *cuts, len(windows)])]


def baseline_key(job: Job, reference: Reference) -> str:
    """Of all that the reference's labels depend on, but for the place of their files."""
    labels, model = job.config.labels, job.config.model
    assert labels and model
    settings = [labels.model_dump(mode="json", exclude={"source"}), model.model_dump(mode="json")]
    return fingerprint(settings, reference.label_origin, reference.model_version, reference.keys.get(model.outputs[0]))


def baseline(job: Job, reference: Reference, segments: dict[str, list[str]], as_of: int) -> LabelBaseline:
    """Learned again in each run until the reference has matured, and frozen from then on."""
    assert job.config.labels
    key, spans = baseline_key(job, reference), origins.spans_of(reference.label_origin)
    with job.warehouse.reading() as connection:
        found = references.load_label_baseline(connection, job.monitor, key)
    mature = not spans or as_of >= spans[-1].end + job.config.labels.matures_in
    if found and found.final and mature and set(segments) <= set(found.segments):
        return found
    learned = _learn(job, reference, spans, segments, as_of)
    if learned is None and found:  # its rows have gone since
        learned = replace(found, final=mature)
    learned = replace(learned or LabelBaseline(final=mature, unusable=bool(spans)), segments=list(segments))
    with job.warehouse.writing(job.monitor) as connection:
        references.save_label_baseline(connection, job.monitor, key, learned)
    return learned


def _learn(
    job: Job, reference: Reference, spans: list[Span] | None, segments: dict[str, list[str]], as_of: int
) -> LabelBaseline | None:
    config, engine = job.config, origins.engine_of(job.engine, reference.label_origin)
    assert config.labels and config.model
    if engine is not job.engine:
        joinable = engine.labels is not None and set(config.join_keys) <= set(engine.columns())
        if not reference.layout.outputs or not (joinable or config.labels.column in engine.columns()):
            return None
    job.progress("Learning from the reference's labels", 0, 1)
    join = Join(
        config, spans, as_of, segments, np.full(len(spans or [None]), MOST_ROWS / max(reference.rows, MOST_ROWS))
    )
    staged = [each.model_version for each in job.validities() if each.model_version] if engine is job.engine else []
    version, total = reference.model_version if staged else None, reference.rows

    def learned(joined: Iterator[Joined], _: range) -> list[LabelBaseline | None]:
        return [_baseline_of(join, [_of_version(window, version, staged) for window in joined], total)]

    found: list[LabelBaseline | None] = list(engine.join(join, learned, [range(len(join.rates))]))
    return found[0] if found else None


def _baseline_of(join: Join, parts: list[Outcomes], total: int) -> LabelBaseline | None:
    config, spans, segments, as_of = join.config, join.windows, join.segments, join.as_of
    parts = [part for part in parts if len(part)]
    if not parts:
        return None
    rows = Outcomes.joined(parts)
    ages = [as_of - config.calendar.end(int(part.window[0])) if spans else np.inf for part in parts]
    found = learn(config, rows, np.repeat(ages, [len(part) for part in parts]), segments, dated=bool(spans))
    found.observable = len(rows) / min(total, MOST_ROWS)
    if spans:
        layer, by_window = Performance(config, found, segments, as_of), {int(part.window[0]): part for part in parts}
        for span in spans:
            weighed = [m._replace(detail=None) for m in layer.measure(span.start, by_window.get(span.start)) if m.rows]
            found.history += [[span.start, weighed]] if weighed else []
    return found


def _of_version(window: Joined, version: str | None, staged: Sequence[str | None]) -> Outcomes:
    """The rows of one staged model version, or with None, of none of them."""
    if not staged:
        return window.outcomes
    mine = np.array([name == version if version else name not in staged for name in window.versions])
    return window.outcomes[mine[window.outcomes.segments[:, -1]]]


def _every_place(windows: Iterator[Joined], first: int, count: int) -> Iterator[tuple[int, Joined | None]]:
    """With None for those that have no rows."""
    for window in windows:
        yield from ((place, None) for place in range(first, window.place))
        yield window.place, window
        first = window.place + 1
    yield from ((place, None) for place in range(first, count))
