"""Trying a monitor's rules and labels on its reference's rows, for mistakes that only the data shows."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from drift_lib.engine import Engine
from drift_lib.labels.baseline import unusable
from drift_lib.labels.join import Joined
from drift_lib.labels.outcomes import Outcomes
from drift_lib.labels.reading import Join
from drift_lib.layers.rules import checks
from drift_lib.model import Span
from drift_lib.windows import now

ROWS = 200_000  # about as many are enough to tell


def broken_rules(engine: Engine, filled: dict[Span, int]) -> Iterator[str]:
    """A note on each rule of the contract that most of the last windows break."""
    spans = _latest(filled)
    found = engine.check(checks(engine.config.model_copy(update={"suite": None}), {}), spans)
    broken = Counter((m.subject, m.metric) for some in found for m in some if m.status == "critical")
    for (name, metric), count in broken.items():
        if count > len(spans) / 2 and not (engine.config.version_column and metric == "contract_required"):
            rule = f"`{metric.removeprefix('contract_')}` of {name!r}"
            yield f"Most of the reference's own windows break {rule}, so it would page at once. Add `mostly`."


def label_problems(engine: Engine, filled: dict[Span, int]) -> Iterator[tuple[str, str]]:
    """The section of the monitor file and the problem. It has no section if it may be meant, and is only a note."""
    config, spans = engine.config, sorted(filled)
    assert config.model and config.labels

    def problems(windows: Iterator[Joined], _: range) -> list[list[str]]:
        assert config.model and config.labels
        parts = [window.outcomes for window in windows]
        rows, found = Outcomes.joined(parts) if parts else None, []
        if now() >= spans[0].end + config.labels.matures_in and (problem := unusable(config, rows)):
            begun_later = rows and np.isnan(rows.label).all()
            found.append(["" if begun_later else "labels", f"In the reference, {problem}"])
        if rows and config.model.task == "binary" and not isinstance(limit := config.model.threshold, str):
            low, high = rows.scores.min(), rows.scores.max()
            if not 0 <= limit <= 1 and 0 <= low <= high <= 1:
                found.append(["model", f"The threshold is {limit:g}, and no score comes near. Set one from 0 to 1."])
            elif "threshold" not in config.model.model_fields_set and (low < 0 or high > 1):
                found.append(["model", "The scores are not probabilities. Name another `score`, or set `threshold`."])
        return found

    join = Join(config, spans, now(), {}, np.full(len(spans), min(5 * ROWS / sum(filled.values()), 1)))
    yield from map(tuple, engine.join(join, problems, [range(len(spans))]))


def _latest(filled: dict[Span, int]) -> list[Span]:
    spans = sorted(filled)
    return spans[-max(min(int(ROWS / np.median(list(filled.values()))), 28), 1) :]
