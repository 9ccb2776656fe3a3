"""Each feature's distribution against the reference's.

The judge takes the JSD itself from the profile, whole and by segment, since it also needs it against recent windows.
This layer adds the metrics that accompany it.
"""

from collections.abc import Collection, Sequence

import numpy as np

from drift_lib.model import COLUMN_UNITS, MIN_ROWS, Measurement, Status
from drift_lib.profile.bins import NumberBins
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.stats import divergences


def measure(
    reference: Reference,
    profiles: Sequence[Profile],
    smoothing: float,
    redacted: Collection[str] = (),
    names: Sequence[str] | None = None,
) -> list[list[Measurement]]:
    """The measurements of each profile, for the features unless other columns are named."""
    layout = reference.layout
    fine, sums = np.stack([p.fine for p in profiles]), np.stack([p.sums for p in profiles])
    coarse = np.stack([layout.coarsen(profile.fine) for profile in profiles])
    statuses: list[Status] = ["ok" if profile.rows >= MIN_ROWS else "insufficient" for profile in profiles]
    found: list[list[Measurement]] = [[] for _ in profiles]
    for name in layout.features if names is None else names:
        was, now = reference.counts[0, layout.coarse[name]], coarse[:, layout.coarse[name]]
        smoothed = divergences.needs_smoothing(was, now).tolist()
        metrics: dict[tuple[str, str], np.ndarray] = {
            ("js_distance", "sqrt_bits"): np.sqrt(divergences.js_divergence(was, now)),
            ("kl_divergence", "bits"): divergences.kl_divergence(was, now, smoothing),
            ("psi", "nats"): divergences.psi(was, now, smoothing),
            ("chi_square", "statistic"): divergences.chi_square(was, now),
        }
        usual_mean = None
        bins, column = layout.bins[name], reference.columns[name]
        if isinstance(bins, NumberBins) and column.fine[:-1].any():
            counts, totals = fine[:, layout.fine[name]][:, :-1], sums[:, layout.fine[name]][:, :-1]
            rows = np.where(counts.any(1), counts.sum(1), np.nan)
            metrics["ks", "share"] = divergences.ks(column.fine[:-1], counts) + 0 * rows
            if name not in redacted:
                moved = divergences.wasserstein(bins.edges, column.fine[:-1], column.sums[:-1], counts, totals)
                metrics["wasserstein", COLUMN_UNITS] = moved + 0 * rows
                metrics["mean", COLUMN_UNITS] = totals.sum(1) / rows
                usual_mean = float(column.sums[:-1].sum() / column.fine[:-1].sum())
        for (metric, unit), values in metrics.items():
            usual = usual_mean if metric == "mean" else None
            for place, value in enumerate(values.tolist()):
                if value == value and profiles[place].rows:
                    detail = (
                        {"smoothing": smoothing} if metric in ("kl_divergence", "psi") and smoothed[place] else None
                    )
                    found[place].append(
                        Measurement(name, None, metric, unit, value, statuses[place], None, None, usual, detail)
                    )
    return found
