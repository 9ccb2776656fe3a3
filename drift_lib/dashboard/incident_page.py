"""One incident: its diagnosis, the time lines of its evidence, and what was said and done."""

from dataclasses import dataclass

from drift_lib.dashboard import charts, marks, queries
from drift_lib.dashboard.charts import Chart
from drift_lib.dashboard.queries import Series
from drift_lib.dashboard.scope import Scope
from drift_lib.incidents import reading
from drift_lib.incidents.reading import Dossier
from drift_lib.warehouse import incidents, tables
from drift_lib.warehouse.incidents import Incident
from drift_lib.warehouse.summaries import RAISED

BEFORE, AFTER, MOST_WINDOWS = 21, 7, 120  # windows around an incident on its charts
MOST_CHARTS = 4


@dataclass(frozen=True)
class IncidentPage:
    about: Dossier
    scope: Scope  # the windows around it
    charts: list[Chart]
    marks: list[marks.Mark]
    commands: dict[str, str]


def incidents_in(scope: Scope) -> list[Incident]:
    """Those that overlap the windows in view."""
    columns = tables.incidents.c
    reaches = (columns.last_window >= scope.windows[0]) | (columns.state != "resolved")
    # One on a snapshot that has not come begins after the last window.
    begun = [columns.since <= scope.windows[-1]] if scope.windows[-1] < scope.stored[-1] else []
    return incidents.load(scope.connection, columns.monitor_id == scope.id, reaches, *begun)


def incident_page(monitor: Scope, about: Dossier) -> IncidentPage:
    incident = about.incident
    before = [window for window in monitor.stored if window < incident.since][-BEFORE:]
    after = [window for window in monitor.stored if window > incident.last_window][:AFTER]
    scope = monitor.over(min(before, default=incident.since), max(after, default=incident.last_window))
    scope = scope.over(scope.windows[0], scope.windows[:MOST_WINDOWS][-1])
    evidence = [each for answer in incident.diagnosis.answers for each in answer.evidence]
    evidence.sort(key=lambda each: each.finding.status not in RAISED)
    wanted = {(layer, f.subject, f.metric): Series(*f[:5]) for _, layer, f in evidence[::-1] if f.unit != "flag"}
    drawn: list[Chart] = []
    for _, layer, finding in evidence:
        if len(drawn) < MOST_CHARTS and (series := wanted.pop((layer, finding.subject, finding.metric), None)):
            history = queries.histories(scope, layer, **series._asdict()).get(series, {})
            drawn += [chart] if (chart := charts.single(scope, series, history)) else []
    commands = {} if incident.state == "resolved" else reading.commands(about)
    if incident.state == "acknowledged":
        del commands["ack"]
    return IncidentPage(about, scope, drawn, marks.marks(scope, [incident]), commands)
