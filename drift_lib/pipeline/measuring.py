"""Running the four layers that work from profiles."""

from collections.abc import Sequence
from dataclasses import replace

from drift_lib.layers import columns, multivariate, prediction, schema, univariate
from drift_lib.layers.rules import Check, Users, checks
from drift_lib.model import ColumnType, Layer, Measured, Measurement, Span
from drift_lib.pipeline.job import Job
from drift_lib.profile.bins import Bins, CategoryBins, NumberBins
from drift_lib.profile.profile import Profile, WindowProfile
from drift_lib.profile.reference import Reference


def measure(job: Job, layer: Layer, profiles: Sequence[WindowProfile]) -> list[Measured]:
    """A window that is late gets its lateness and no more: what a part of its rows shows could mislead."""
    found = {each.window: Measured(each.window, {each.versions[0]: []}, each.late) for each in profiles}
    complete = [each for each in profiles if not each.late]
    for version in sorted({version for each in complete for version in each.versions}):
        parts = {each.window: each.parts[each.versions.index(version)] for each in complete if version in each.versions}
        measurements = _against(job, layer, job.reference(version), list(parts.values()))
        for window, some in zip(parts, measurements, strict=True):
            found[window].parts[version] = some
    if layer == "schema":
        calendar = job.config.calendar
        for each in profiles:
            volume = schema.volume(each, calendar.unit == "snapshot")
            if calendar.unit == "hour" and calendar.repeated(each.window):
                # Naive timestamps cannot tell the two apart, so one gets the rows of both.
                volume[0] = volume[0]._replace(rows=None, status="insufficient")
            found[each.window].parts[each.versions[0]] += volume
        for each, some in zip(complete, _hard_rules(job, complete), strict=True):
            found[each.window].parts[each.versions[0]] += some
    return list(found.values())


def _against(job: Job, layer: Layer, reference: Reference, parts: list[Profile]) -> list[list[Measurement]]:
    config = job.config
    if layer == "univariate":
        return univariate.measure(reference, parts, config.smoothing, config.redact)
    if layer == "multivariate":
        return multivariate.measure(reference, parts)
    if layer == "prediction":
        return prediction.measure(reference, parts, config.smoothing, config.redact)
    known = {*config.roles, *config.contract, *(config.features or ())}
    return [
        columns.measure(reference, part) + schema.shares(reference, part) + schema.notes(reference, part, known)
        for part in parts
    ]


def _hard_rules(job: Job, profiles: Sequence[WindowProfile]) -> list[list[Measurement]]:
    config = job.config
    if not profiles or not (config.contract or config.suite):
        return [[] for _ in profiles]
    present = job.engine.columns() if config.suite else {}
    bins = job.reference(profiles[0].versions[0]).layout.bins
    types = {name: _type_of(bins.get(name), kind) for name, kind in present.items()}
    spans = [Span(each.window, config.calendar.end(each.window)) for each in profiles]
    return job.engine.check([_bound(job, check) for check in checks(config, types)], spans)


def _bound(job: Job, check: Check) -> Check:
    """`required` does not bind the rows of a model version that has dropped the column, or does not have it yet."""
    if check.metric != "contract_required" or not job.config.version_column:
        return check
    latest = {each.model_version: job.reference(each.version).layout.bins for each in job.validities()}
    staged = [version for version in latest if version]
    uses = [check.subject in latest[version] for version in (*staged, None)]
    return replace(check, users=Users(job.config.version_column, staged, uses)) if len(set(uses)) > 1 else check


def _type_of(bins: Bins | None, stored: ColumnType) -> ColumnType:
    """What the reference found a column to be, which a CSV file does not say."""
    if isinstance(bins, CategoryBins) and bins.known and set(bins.known) <= {"true", "false"}:
        return "boolean"
    return "number" if isinstance(bins, NumberBins) and stored != "boolean" else stored
