"""The judge's assessment of distributions, as findings on their Jensen-Shannon divergence."""

import numpy as np

from drift_lib.details import NO_DETAIL, Detail
from drift_lib.findings import Finding
from drift_lib.judge.checks import Checks, share_of
from drift_lib.judge.distributions import Distributions
from drift_lib.judge.steps import Against, Assessment
from drift_lib.measurements import Histograms
from drift_lib.model import Status
from drift_lib.stats.divergences import NATS_PER_BIT, js_parts

BITS_PER_SQUARE = 1 / (8 * NATS_PER_BIT)  # a cell that moves by h adds about h squared times this to the JSD
SHOWN_BINS = 3  # of a finding that is raised
_STATUSES: tuple[Status, ...] = ("ok", "warning", "critical", "insufficient")


def findings(plan: Distributions, checks: Checks, assessment: Assessment, measured: Histograms) -> list[list[Finding]]:
    """For each check: against the reference, and against recent windows. A segment with no rows has none."""
    reference = plan.reference
    histograms = plan.histograms
    columns, segments = np.array(plan.pairs).T
    now = histograms.shares(measured.counts)
    sampling = measured.sampling[segments, columns]
    size = plan.rows(measured.counts)[segments, columns]
    shown = np.flatnonzero((size > 0) | (segments == 0)).tolist()
    histories = assessment.history.astype(int).tolist()
    found: list[list[Finding]] = [[] for _ in plan.pairs]

    for baseline, against in (("reference", assessment.reference), ("recent", assessment.recent)):
        usual = share_of(plan.bins_of(against.expected))
        usual /= np.maximum(plan.rows(usual), 1e-12)[:, plan.column]
        if baseline == "reference":
            was = histograms.reference_shares
            divergence = measured.divergence
        else:  # only the judge knows the recent level, so this is the one divergence that no layer can measure
            was = np.nan_to_num(usual)
            divergence = histograms.divergence(was, now)
        known = (size > 0) & (plan.rows(was)[segments, columns] > 0.5)
        value = np.where(known, divergence[segments, columns], np.nan)
        judged = assessment.seen & known
        excess, warning_at = _band(checks, against, against.warning, value)
        past = checks.most(np.nan_to_num(np.abs(against.miss) / against.critical))
        critical_at = _band(checks, against, against.lasting, value)[1]
        critical_at = np.where(checks.most(np.isfinite(against.lasting)), critical_at, np.nan)
        codes = np.where(judged, (excess >= 1).astype(int) + (past >= 1), 3).tolist()
        # What a usual window shows: its slot's own pattern, sampling, and the movement of each bin.
        offset = plan.rows(js_parts(was, np.nan_to_num(usual)))[segments, columns]
        scatter = plan.rows(plan.bins_of(against.spread) ** 2 * (usual > 0))[segments, columns] * BITS_PER_SQUARE
        numbers = [offset + scatter, warning_at, np.maximum(critical_at, warning_at), excess, offset]
        numbers.append(np.minimum(offset + 2.5 * scatter, warning_at))
        table = np.vstack([value, np.where(judged, numbers, np.nan), sampling]).T.tolist()
        for index in shown:
            status = _STATUSES[codes[index]]
            detail = NO_DETAIL
            if status in ("warning", "critical"):
                column, segment = plan.pairs[index]
                name = plan.names[column]
                where = (segment, histograms.bins_of(column))
                detail = Detail(column=name, bins=reference.moved_bins(name, was[where], now[where], SHOWN_BINS))
            jsd, *bands = [number if number == number else None for number in table[index]]
            about = (checks.keys[index].series, baseline, "bits", jsd, status, reference.version, None, None)
            found[index].append(Finding._make((*about, *bands, histories[index], detail)))
    return found


def _band(checks: Checks, against: Against, band: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the furthest cell is towards a band, and the JSD at which a change of this shape would reach it."""
    ratios = np.nan_to_num(np.abs(against.miss) / band)
    ratio = checks.most(ratios)
    width = -checks.most(np.where(ratios == ratio[checks.owner], -np.nan_to_num(band, nan=np.inf, posinf=1e3), -1e3))
    short = value + (1 - ratio**2) * width**2 * BITS_PER_SQUARE
    return ratio, np.where(ratio >= 1, value / np.maximum(ratio, 1) ** 2, np.minimum(short, 1))
