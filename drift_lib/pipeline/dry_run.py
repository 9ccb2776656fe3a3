"""Trying a monitor's rules and labels on its reference's rows, for mistakes that only the data shows."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from drift_lib.catalog.metrics import CONTRACT_METRICS
from drift_lib.engine import Engine
from drift_lib.judge.limits import as_finding
from drift_lib.labels.join import MOST_ROWS
from drift_lib.labels.reading import Join
from drift_lib.layers.contract import RuleCheck
from drift_lib.layers.label_summaries import FindProblems, LabelProblem
from drift_lib.layers.rules import contract_rules
from drift_lib.model import Span
from drift_lib.windows import now

ROWS_FOR_RULES = 200_000  # about as many are enough to tell
MOST_WINDOWS_FOR_RULES = 28


def broken_rules(engine: Engine, rows_by_window: dict[Span, int]) -> Iterator[str]:
    """A note on each rule of the contract that most of the last windows break."""
    affordable = int(ROWS_FOR_RULES / np.median(list(rows_by_window.values())))
    windows = sorted(rows_by_window)[-int(np.clip(affordable, 1, MOST_WINDOWS_FOR_RULES)) :]
    by_window = engine.check(RuleCheck(contract_rules(engine.config), windows))
    findings = [as_finding(measurement, 0) for measurements in by_window for measurement in measurements]
    broken = Counter(finding.series for finding in findings if finding.status == "critical")
    keys = {metric: key for key, metric in CONTRACT_METRICS.items()}
    for series, count in broken.items():
        key = keys[series.metric]
        may_bind_later_version = key == "required" and engine.config.version_column
        if count > len(windows) / 2 and not may_bind_later_version:
            rule = f"`{key}` of {series.subject.name!r}"
            yield f"Most of the reference's own windows break {rule}, so it would page at once. Add `mostly`."


def label_problems(engine: Engine, rows_by_window: dict[Span, int]) -> list[LabelProblem]:
    windows = sorted(rows_by_window)
    rates = np.full(len(windows), min(MOST_ROWS / sum(rows_by_window.values()), 1))
    return list(engine.join(Join(engine.config, windows, now(), {}, rates), FindProblems([range(len(windows))])))
