"""Profiling the two sides, on bins that the reference sets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from drift_lib.comparison import verdicts
from drift_lib.comparison.result import Comparison
from drift_lib.errors import UserError, suggestion
from drift_lib.model import edges_problem
from drift_lib.profile import fitting
from drift_lib.profile.fold import Fold, fold
from drift_lib.profile.layout import Layout
from drift_lib.profile.profile import Profile
from drift_lib.profile.survey import survey
from drift_lib.sources import Source, open_source

LAYERS = ("schema", "univariate", "multivariate")


def compare(
    reference: Any,
    current: Any,
    *,
    features: Sequence[str] | None = None,
    categorical: Sequence[str] = (),
    bins: Mapping[str, Sequence[float]] | None = None,
    layers: Sequence[str] = LAYERS,
    unit: Literal["bits", "nats"] = "bits",
    smoothing: float = 0.5,
) -> Comparison:
    """How `current` differs from `reference`. Each is a path, or a pandas, Polars or Arrow frame.

    `bins` gives some features their own edges, and `smoothing` is the rows added to each bin for KL and PSI
    when one is empty on one side only.
    """
    categorical, edges = _names(categorical), {str(name): list(each) for name, each in (bins or {}).items()}
    named, layers = None if features is None else _names(features), _names(layers)
    for layer in set(layers) - set(LAYERS):
        raise UserError(f"`compare` has the layers {', '.join(LAYERS)}, and not {layer!r}.{suggestion(layer, LAYERS)}")
    if unit not in ("bits", "nats") or smoothing < 0:
        raise UserError("The unit must be bits or nats, and the smoothing 0 or more.")
    for name, each in edges.items():
        if problem := edges_problem(name, each):
            raise UserError(f"In `bins`, {problem}.")

    old, new = open_source(reference), open_source(current)
    present, _ = list(old.columns()), new.columns()  # either may refuse an empty file
    for name in [*(named or ()), *categorical, *edges]:
        if name not in present:
            raise UserError(f"The reference has no column {name!r}.{suggestion(name, present)}")
    names = present if named is None else named
    fitting.check_width(names)
    surveys = survey(old.batches(names), names, categorical)
    if not surveys:
        raise UserError("The reference has no rows.")
    chosen, left_out = fitting.choose_bins(surveys, fitting.Declared(named or (), categorical, (), edges))

    layout = Layout(chosen, sampled="multivariate" in layers)
    total = None if layout.sampled or edges else fitting.surveyed_total(layout, surveys)
    frozen = fitting.freeze(layout, total or _profile(old, layout), {}, left_out)
    profile = _profile(new, layout).for_storage()
    if named is not None:
        profile = replace(profile, others=[])
    found = verdicts.judge(frozen, profile, layers, smoothing)
    counts = np.stack([frozen.counts[0], layout.coarsen(profile.fine)])
    shapes = {name: (frozen.labels(name), counts[:, where]) for name, where in layout.coarse.items()}
    return Comparison(found, shapes, frozen.rows, profile.rows, unit)


def _profile(source: Source, layout: Layout) -> Profile:
    found = fold(Fold({None: layout}, None, fitting.REFERENCE_SAMPLE_ROWS), source.batches(layout.columns))
    return found.profiles.get((0, None)) or Profile.empty(layout)


def _names(names: Sequence[Any]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))
