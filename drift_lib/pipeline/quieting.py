"""Which edits of the monitor file would quiet a noisy replay."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from drift_lib.config import MonitorConfig
from drift_lib.facts.incident import Incident
from drift_lib.facts.statements import Remark
from drift_lib.series import VOLUME, Subject
from drift_lib.windows import DAY

NOISY_PAGES_A_MONTH = 1
NOISY_RED_SHARE = 0.1  # of the windows
MONTH = 30 * DAY
LEAST_INCIDENTS = 3  # on one subject, for an edit on it to be worth making
LEAST_HOLIDAY_SHARE = 0.5  # of the incidents on the volume must begin on a country's holidays
LASTING = 28 * DAY  # An incident that stays open so long is a new normal.
_COMMON_COUNTRIES = ("US", "GB", "DE", "FR", "CA", "AU", "IN", "BR", "JP", "CN", "ES", "IT", "NL", "MX")


class Tip(NamedTuple):
    why: str
    edit: str


def is_noisy(pages: int, critical_share: float, seconds: int) -> bool:
    """A few pages are not noise, however short the replay is."""
    has_many_pages = pages >= LEAST_INCIDENTS and pages > NOISY_PAGES_A_MONTH * seconds / MONTH
    return has_many_pages or (critical_share > NOISY_RED_SHARE and seconds >= LASTING)


def tips(config: MonitorConfig, incidents: list[Incident]) -> list[Tip]:
    """Each holds only if the pages that it names were not real faults, which the user must judge."""
    found = [*_volume(config, incidents), *_repeated_columns(incidents), *_new_normals(config, incidents)]
    if config.model is None:
        why = "Without the model's scores, every feature is taken to matter."
        found.append(Tip(why, "Add `model`, so that only what can reach the model pages."))
    elif config.labels is None:
        found.append(Tip("Without labels, nothing can show that a change is harmless.", "Add `labels`."))
    return found


def _volume(config: MonitorConfig, incidents: list[Incident]) -> Iterator[Tip]:
    days = [config.calendar.local(each.since).date() for each in incidents if VOLUME in each.subjects]
    if len(days) < LEAST_INCIDENTS - 1:
        return
    country, holidays = max(((code, _on_holidays(code, days)) for code in _COMMON_COUNTRIES), key=lambda pair: pair[1])
    if holidays >= LEAST_HOLIDAY_SHARE * len(days) and not (config.holidays and config.holidays.country):
        why = f"{holidays} of the {len(days)} incidents on the volume began on a public holiday in {country}."
        yield Tip(why, f"Set `holidays: {country}`.")
    elif len(days) >= LEAST_INCIDENTS:
        why = f"{len(days)} incidents were about the volume."
        yield Tip(why, "List the quiet days under `holidays`, or choose a longer `window`.")


def _on_holidays(country: str, days: list[date]) -> int:
    from holidays import country_holidays

    calendar = country_holidays(country)
    return sum(day in calendar for day in days)


def _repeated_columns(incidents: list[Incident]) -> Iterator[Tip]:
    counts: Counter[Subject] = Counter(subject for each in incidents for subject in each.subjects)
    for subject, count in counts.most_common():
        if count >= LEAST_INCIDENTS and subject.kind == "column":
            edit = f"Set `alerts: {{features: {{{json.dumps(subject.name, ensure_ascii=False)}: {{page: false}}}}}}`."
            yield Tip(f"{count} incidents were about {subject.name}.", edit)


def _new_normals(config: MonitorConfig, incidents: list[Incident]) -> Iterator[Tip]:
    for incident in sorted(incidents, key=lambda each: each.since):
        is_past_limit = incident.diagnosis.advice == Remark("past_limit")  # which no reference changes
        if incident.state != "resolved" and not is_past_limit and incident.last_window - incident.since >= LASTING:
            since = config.calendar.label(incident.since)
            why = f"Incident {incident.id} began on {since}, and never ended."
            yield Tip(why, f"If that is the new normal, choose a `reference` from {since} on.")
