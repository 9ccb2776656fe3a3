"""Running the performance layer, which joins labels in a pass of its own and restates windows until they mature."""

from collections.abc import Sequence
from dataclasses import replace

from drift_lib.job import Job
from drift_lib.judge.limits import as_finding
from drift_lib.labels.scoring import Scoring
from drift_lib.measurements import Measured
from drift_lib.pipeline import departed_rows, label_pass
from drift_lib.pipeline.label_pass import Baselines
from drift_lib.policy.policy import Policy
from drift_lib.references.label_baselines import baseline_key, baseline_of, inputs_of
from drift_lib.series import Layer
from drift_lib.warehouse import evidence, tables
from drift_lib.windows import DAY, now

STALLED_SECONDS = 31 * DAY  # past its maturity, for which a window is measured again if its labels have stopped


def measure(job: Job, layer: Layer, windows: Sequence[int], as_of: int | None = None) -> list[Measured]:
    """These windows, and the earlier ones that were not mature when they were last measured."""
    as_of = now() if as_of is None else as_of
    policy = job.policy()
    assert policy.label_maturity is not None
    baselines = _baselines(job, policy, _with_young(job, layer, windows), as_of, known={})
    # Again, since a baseline that proves to have had the wrong labels makes every window provisional.
    wanted = _with_young(job, layer, windows)
    baselines = _baselines(job, policy, wanted, as_of, known=baselines)
    with job.warehouse.reading() as connection:
        stored = evidence.window_rows(connection, job.monitor, wanted[0], wanted[-1])
    row_counts = {start: row.row_count or 0 for start, row in stored.items()}
    by_window = label_pass.measure(job, policy, wanted, baselines, as_of)
    wanted_rows = {window: row_counts.get(window, 0) for window in wanted}
    departed = departed_rows.last_measured(job, layer, wanted_rows, by_window)
    by_window |= departed
    scoring, _ = next(iter(baselines.values()))

    measured = []
    for window in wanted:
        is_late = window in stored and stored[window].late
        parts = {} if is_late else by_window.get(window, {})
        waits = policy.label_maturity + (STALLED_SECONDS if _labels_have_stalled(parts) else 0)
        is_final = as_of >= policy.calendar.end(window) + waits
        if is_final and window in departed:
            parts = departed_rows.as_final(parts, policy.at(window).references[None], scoring)
        measured.append(Measured(window, parts, is_late or not is_final))
    return measured


def _labels_have_stalled(parts: departed_rows.Parts) -> bool:
    return any(as_finding(coverage, 0).status == "critical" for coverage in departed_rows.coverages(parts))


def _with_young(job: Job, layer: Layer, windows: Sequence[int]) -> list[int]:
    """A window that was taken for mature under a clock that ran ahead is young again."""
    assert job.config.labels
    stored = tables.layers.c
    first_immature = job.config.calendar.floor(now() - job.config.labels.matures_in)
    is_young = stored.provisional | ((stored.window_start >= first_immature) & stored.measurements.is_not(None))
    with job.warehouse.reading() as connection:
        young = evidence.layer_windows(connection, job.monitor, layer, is_young, stored.window_start < max(windows))
    return sorted({*windows, *young})


def _baselines(job: Job, policy: Policy, windows: list[int], as_of: int, known: Baselines) -> Baselines:
    """Of the references in force in some of the windows. Each is scored by the segments and groups of the latest."""
    layout = job.reference(policy.at(windows[-1]).references[None]).layout
    versions = sorted({version for window in windows for version in policy.at(window).references.values()})
    baselines = {}
    inputs_before = 0
    for key, reference in {baseline_key(job.config, each): each for each in map(job.reference, versions)}.items():
        scoring = Scoring(job.config, layout.segments, reference.whole, job.redaction, layout.groups)
        baseline = known[key][1] if key in known else baseline_of(job, reference, scoring, as_of)
        inputs = replace(inputs_of(job, baseline), first=inputs_before)
        inputs_before += len(inputs.bins)
        baselines[key] = replace(scoring, inputs=inputs), baseline
    return baselines
