"""Verdicts with no history: drift is what is both beyond sampling noise and large enough to matter."""

from collections.abc import Iterator, Sequence

import numpy as np

from drift_lib.judge.distribution_findings import moved_bins
from drift_lib.judge.scalar_findings import as_finding
from drift_lib.layers import columns, multivariate, schema, univariate
from drift_lib.model import MIN_ROWS, ROW_COUNT, Finding, Layer, Measurement, Status
from drift_lib.profile.profile import ABSENT, Profile
from drift_lib.profile.reference import Reference
from drift_lib.stats import normal
from drift_lib.stats.divergences import js_divergence, js_sampling, shares

FALSE_ALARMS = 0.005  # the chance that two samples of one distribution raise anything
SMALL, LARGE = 0.007, 0.036  # bits: a shift of 0.2 and of 0.45 standard deviations
SMALL_AUC, LARGE_AUC = 0.06, 0.2  # above 0.5
RESAMPLES = 200
PLENTY = 30  # rows in every bin, past which the JSD of samples follows a chi-square and needs no resampling


def judge(
    reference: Reference, profile: Profile, layers: Sequence[str], smoothing: float
) -> list[tuple[Layer, Finding]]:
    z = float(normal.upper(FALSE_ALARMS / (len(reference.layout.bins) + 2)))
    found: list[tuple[Layer, Finding]] = []
    if "schema" in layers:
        found += [("schema", as_finding(each, reference)) for each in _schema(reference, profile)]
    if "univariate" in layers:
        drift = {name: _drift(reference, profile, name, z) for name in reference.layout.features}
        found += [("univariate", each) for each in sorted(drift.values(), key=lambda each: -(each.excess or 0))]
        found += [
            ("univariate", as_finding(each, reference))
            for each in univariate.measure(reference, [profile], smoothing)[0]
        ]
    if "schema" not in layers:
        found += [("schema", as_finding(each, reference)) for each in _unmeasured(reference, profile)]
    if "multivariate" in layers:
        found += [
            ("multivariate", _separation(as_finding(each, reference), z))
            for each in multivariate.measure(reference, [profile])[0]
        ]
    return found


def _schema(reference: Reference, profile: Profile) -> Iterator[Measurement]:
    yield _row_count(reference, profile)
    if columns.differs(reference, profile):
        yield from columns.measure(reference, profile)
    yield from schema.notes(reference, profile, set())
    for each in schema.shares(reference, profile):
        # The other shares are bins, which the univariate layer weighs.
        more_text = each.metric == "unreadable_share" and (each.value or 0) > 2 * (each.usual or 0) + 0.001
        if each.subject != ROW_COUNT and (each.value or (each.usual and each.metric == "null_share")):
            yield each._replace(status="warning" if more_text else "ok")


def _unmeasured(reference: Reference, profile: Profile) -> Iterator[Measurement]:
    """What a gate must not pass for lack of evidence, whichever layers were asked for."""
    yield from schema.left_out(reference)
    if not profile.rows:
        yield _row_count(reference, profile)
    elif any(ABSENT in kinds for kinds in profile.types.values()):
        yield from (each for each in columns.measure(reference, profile) if each.metric == "column_missing")


def _row_count(reference: Reference, profile: Profile) -> Measurement:
    status: Status = "ok" if profile.rows else "critical"
    return Measurement(ROW_COUNT, None, ROW_COUNT, "rows", profile.rows, status, usual=reference.rows)


def _drift(reference: Reference, profile: Profile, name: str, z: float) -> Finding:
    layout = reference.layout
    was, now = reference.counts[0, layout.coarse[name]], layout.coarsen(profile.fine)[layout.coarse[name]]
    value = float(js_divergence(was, now)) if profile.rows else None
    detail = {"bins": moved_bins(reference.labels(name), shares(was), shares(now))} if profile.rows else None
    finding = Finding(name, None, "reference", "js_divergence", "bits", value, "insufficient", 0, detail=detail)
    if value is None or min(profile.rows, reference.rows) < MIN_ROWS or profile.types.get(name) == [ABSENT]:
        return finding
    sampling, noise = _noise(was, now, z)
    # Where one value holds most rows on both sides, a change can only be in the rest, and is weighed against it.
    rest = float(np.clip(2 * (1 - np.minimum(shares(was), shares(now)).max()), 0.1, 1))
    warning_at = min(max(noise, sampling + SMALL * rest), 1)
    critical_at = min(max(1.3 * noise, sampling + LARGE), 1)
    status: Status = "critical" if value >= critical_at else "warning" if value >= warning_at else "ok"
    bands = {"warning_at": warning_at, "critical_at": critical_at, "excess": (value / warning_at) ** 0.5}
    return finding._replace(
        status=status, usual=sampling, usual_low=0, usual_high=noise, sampling=sampling, history=0, **bands
    )  # type: ignore[arg-type]


def _noise(was: np.ndarray, now: np.ndarray, z: float) -> tuple[float, float]:
    """The mean JSD of two samples of these sizes from one distribution, and the JSD that is z deviations above it."""
    both = shares(was + now)
    both = both[both > 0]
    if both.min() * min(was.sum(), now.sum()) >= PLENTY:
        mean = float(js_sampling(np.array(len(both)), was.sum(), now.sum()))
        variance = 2 * mean**2 / max(len(both) - 1, 1)
    else:
        random = np.random.default_rng(0)
        drawn = js_divergence(*(random.multinomial(side.sum(), both, RESAMPLES) for side in (was, now)))
        mean, variance = float(drawn.mean()), float(drawn.var()) * 1.1
    if mean <= 0:
        return 0, 0
    skew = variance / (9 * mean**2)  # the tail of a gamma with these moments (Wilson and Hilferty 1931)
    return mean, mean * max(1 - skew + z * skew**0.5, 1) ** 3


def _separation(finding: Finding, z: float) -> Finding:
    if finding.value is None or finding.sampling is None:
        return finding
    warning, critical, gain = (
        max(z * finding.sampling, SMALL_AUC),
        max(1.3 * z * finding.sampling, LARGE_AUC),
        finding.value - 0.5,
    )
    return finding._replace(
        baseline="reference",
        status="critical" if gain >= critical else "warning" if gain >= warning else "ok",
        warning_at=0.5 + warning,
        critical_at=min(0.5 + critical, 1),
        excess=max(gain, 0) / warning,
        history=0,
    )
