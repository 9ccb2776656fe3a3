"""One monitor in one HTML file that needs nothing else: the dashboard's views, and the evidence for a model review."""

from os import PathLike
from pathlib import Path

from drift_lib.dashboard.feature_page import feature_page
from drift_lib.dashboard.incident_page import incident_page, incidents_in
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.marks import marks
from drift_lib.dashboard.monitor_page import monitor_page
from drift_lib.dashboard.rendering import render
from drift_lib.dashboard.review import review
from drift_lib.dashboard.scope import Scope, scope_of
from drift_lib.errors import UserError
from drift_lib.incidents.reading import dossier
from drift_lib.warehouse import Warehouse, references
from drift_lib.windows import Moment, now

MOST_FEATURES = 6  # that get a section of their own


def write(
    warehouse: Warehouse,
    monitor_name: str,
    out: str | PathLike[str],
    first: Moment | None = None,
    last: Moment | None = None,
) -> Path:
    """Of the windows from `first` to `last`, both included; by default, of all."""
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm"):  # so that a slip cannot overwrite a monitor file or the data
        raise UserError(f"A report is HTML, so {path} must end in .html.")
    with warehouse.reading() as connection:
        monitor = references.find_monitor(connection, monitor_name)
        if monitor is None or not (whole := scope_of(connection, monitor)).stored:
            raise UserError(f"The warehouse has no history of {monitor_name}. Run `drift backfill` first.")
        html = _html(whole.between(first, last).checked())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(html, "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _html(scope: Scope) -> str:
    page, incidents = monitor_page(scope, Links()), incidents_in(scope)
    worst = [
        each.series.subject
        for each in page.raised
        if (each.series.metric, each.status) == ("js_divergence", "critical")
    ]
    names = list(dict.fromkeys([*worst, *(row.name for row in page.heat.rows[:1])]))[:MOST_FEATURES]
    features = [found for name in names if (found := feature_page(scope, name, at_worst=True))]
    return render(
        "report",
        scope=scope,
        links=Links(features=[each.name for each in features]),
        page=page,
        incidents=incidents,
        details=[incident_page(scope, dossier(scope.connection, each.id)) for each in incidents],
        features=features,
        marks=marks(scope, incidents),
        review=review(scope, [each.id for each in incidents]),
        raised=page.raised,
        written=now(),
    )
