"""The metrics that accompany each feature's Jensen-Shannon divergence, which `histograms` measures."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from drift_lib import catalog
from drift_lib.details import Detail
from drift_lib.layers.settings import LayerSettings
from drift_lib.measurements import Measurement
from drift_lib.model import MIN_ROWS
from drift_lib.profile.bins import Distance
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.series import Layer, Series, Subject
from drift_lib.stats import divergences

_SMOOTHED_METRICS = ("kl_divergence", "psi")


def measure(reference: Reference, profiles: Sequence[Profile], settings: LayerSettings) -> list[list[Measurement]]:
    return measure_columns("univariate", reference.layout.features, reference, profiles, settings.smoothing)


def measure_columns(
    layer: Layer, names: list[str], reference: Reference, profiles: Sequence[Profile], smoothing: float
) -> list[list[Measurement]]:
    """Each metric is computed for all the profiles at once."""
    layout = reference.layout
    fine = np.stack([profile.fine for profile in profiles])
    sums = np.stack([profile.sums for profile in profiles])
    coarse = np.stack([layout.coarsen(profile.fine) for profile in profiles])
    smoothed = Detail(smoothing=smoothing)

    by_profile: list[list[Measurement]] = [[] for _ in profiles]
    for name in names:
        was = reference.counts[0, layout.coarse[name]]
        now = coarse[:, layout.coarse[name]]
        column = reference.columns[name]
        where = layout.fine[name]
        own_kind = layout.bins[name].distances(column.fine, column.sums, fine[:, where], sums[:, where])
        needs_smoothing = divergences.needs_smoothing(was, now).tolist()
        for metric, values, usual in (*_of_any_kind(was, now, smoothing), *own_kind):
            series = Series(layer, Subject.of(name), metric, reference.whole)
            if column.is_redacted and catalog.metric(series).shows_values:
                continue  # the reference no longer has the sums that it needs
            for index, value in enumerate(values.tolist()):
                rows = profiles[index].rows
                if rows and not isnan(value):
                    detail = smoothed if metric in _SMOOTHED_METRICS and needs_smoothing[index] else None
                    by_profile[index].append(Measurement(series, value, None, None, usual, rows >= MIN_ROWS, detail))
    return by_profile


def _of_any_kind(was: np.ndarray, now: np.ndarray, smoothing: float) -> list[Distance]:
    return [
        Distance("js_distance", np.sqrt(divergences.js_divergence(was, now))),
        Distance("kl_divergence", divergences.kl_divergence(was, now, smoothing)),
        Distance("psi", divergences.psi(was, now, smoothing)),
        Distance("chi_square", divergences.chi_square(was, now)),
    ]
