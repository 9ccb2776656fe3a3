"""What is stored for each window: its profile, measurements, findings, pages, and the judge's state after it."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from drift_lib.warehouse.migrations.format_1.documents import Array, Record, read, renamed, write
from drift_lib.warehouse.migrations.format_1.findings import QUOTING_DETAILS, Findings
from drift_lib.warehouse.migrations.format_1.keys import Keys, Series
from drift_lib.warehouse.migrations.format_1.references import by_segment
from drift_lib.warehouse.migrations.format_1.store import NewColumns, Store

_CELL_FIELDS = {"carry": "autocorrelation", "home": "pre_fault_level"}
_MONTH_ENDS_KEPT = 3
_BREACH_BITS = 8  # one for each of the last windows, the latest lowest. The next bit says that it is paging


def convert_profiles(store: Store, keys: Keys) -> None:
    def convert(row: Any) -> NewColumns:
        profile = read(row.profile)
        for part in profile.contents["parts"]:
            part.contents["segments"] = by_segment(keys, part.contents["segments"])
        return {"profile": write(profile)}

    store.rewrite("windows", convert, store.table("windows").c.profile.is_not(None))


def convert_layers(store: Store, findings: Findings) -> None:
    keys = findings.keys

    def convert(row: Any) -> NewColumns:
        alerts = [_alert(keys, row.layer, trouble) for trouble in row.troubles or ()]
        new: NewColumns = {"alerts": write(alerts) if alerts else None, "measurements": None}
        if row.measurements is not None:
            parts = {
                version: [findings.measurement(row.layer, keys.wholes[version], version, each) for each in some]
                for version, some in read(row.measurements)
            }
            new["measurements"] = write(parts)
        return new

    store.rewrite("layers", convert)


def convert_series(store: Store, keys: Keys) -> dict[int, Series]:
    """Returns each one's key by its id."""
    converted = {}

    def convert(row: Any) -> NewColumns:
        series = converted[row.id] = keys.series(row.layer, row.subject, row.metric, keys.slice(row.segment))
        return {"key": series.to_stored(), "subject_kind": series.subject.kind, "slice": series.slice.to_text()}

    store.rewrite("series", convert)
    return converted


def convert_details(store: Store, findings: Findings, series: dict[int, Series]) -> None:
    def convert(row: Any) -> NewColumns:
        return {"detail": findings.detail(series[row.series_id], row.reference_version, row.detail)}

    text = sa.cast(store.table("results").c.detail, sa.Text)
    store.rewrite("results", convert, sa.or_(*(text.contains(f'"{key}"') for key in QUOTING_DETAILS)))


def convert_pages(store: Store, keys: Keys) -> None:
    def convert(row: Any) -> NewColumns:
        target = keys.target(row.layer, row.subject, row.segment)
        return {"subject_kind": target.subject.kind, "slice": target.slice.to_text()}

    store.rewrite("pages", convert)


def convert_checkpoints(store: Store, keys: Keys) -> dict[int, str]:
    """Returns the key of the label baseline that each reference's windows were judged against, by its version."""
    baselines = {}

    def convert(row: Any) -> NewColumns:
        old = read(row.state).contents
        for memory in old["memories"]:
            version, _, *baseline = memory.contents["name"].split()
            if baseline:
                baselines[int(version)] = baseline[0]
        overrides = old["overrides"].contents
        state = {
            "memories": [_memory(keys, row.layer, memory) for memory in old["memories"]],
            "alerts": _alerts(keys, row.layer, old["troubles"].contents),
            "breaches": dict(_breaches(keys, row.layer, *entry) for entry in overrides["past_band"].items()),
            "digest": overrides["digest"],
            "failures": old["failures"],
        }
        return {"state": write(Record("State", state))}

    store.rewrite("checkpoints", convert)
    return baselines


def _memory(keys: Keys, layer: str, memory: Record) -> Record:
    fields = memory.contents
    check_key = _distribution_key if fields["name"].endswith("distributions") else _scalar_key
    cells = renamed(fields["cells"].contents, _CELL_FIELDS)
    del cells["lean"]  # a trend that the judge no longer follows
    counters = fields["counters"].contents
    ages = _zeros(counters["calm"])  # they were not counted, and start at 0
    peaks_shape = [_MONTH_ENDS_KEPT, *cells["level"].shape]
    no_peaks = Array("<f8", peaks_shape, np.zeros(peaks_shape, "<f8").tobytes())

    def taken(*names: str) -> dict[str, Any]:
        return {name: cells.pop(name) for name in names}

    parts = {
        "last_year": Record("LastYear", {"levels": cells.pop("year"), "week": fields["week"]}),
        "month_ends": Record("MonthEnds", {"rises": no_peaks, "falls": no_peaks}),
        "streaks": Record("Streaks", taken("rises", "falls") | {"peak": counters["peak"]}),
        "changes": Record("OpenChanges", taken("pre_fault_level", "previous", "signature")),
        "baseline": Record("CellBaseline", cells),
        "phases": Record(
            "Phases", {"phase": replace(counters["fault"], dtype="|u1"), "calm": counters["calm"], "age": ages}
        ),
        "slow_drift": Record(
            "SlowDrift",
            {
                "is_critical": counters["slow"],
                "pressure": _as_floats(counters["pressure"]),
                "age": ages,
                "is_harmless": _zeros(counters["slow"]),
            },
        ),
        "keys": [Record("CheckKey", check_key(keys, layer, text)) for text in fields["keys"]],
        "idle": counters["idle"],
    }
    return Record("Memory", {name: fields[name] for name in ("name", "early", "sizes")} | parts)


def _zeros(like: Array) -> Array:
    return replace(like, data=bytes(len(like.data)))


def _as_floats(array: Array) -> Array:
    return Array("<f8", array.shape, np.frombuffer(array.data, array.dtype).astype("<f8").tobytes())


def _scalar_key(keys: Keys, layer: str, text: str) -> list[Any]:
    fit, model_version, subject, segment, metric = json.loads(text)
    whole = next(whole for whole in keys.wholes.values() if (whole.version and whole.version.value) == model_version)
    return [fit, keys.series(layer, subject, metric, keys.within(whole, segment))]


def _distribution_key(keys: Keys, layer: str, text: str) -> list[Any]:
    """It was a fingerprint, a column and a segment, with spaces between them."""
    fit, _, rest = text.partition(" ")
    column = max(
        (name for name in keys.columns if rest.startswith(f"{name} ") and _is_segment(keys, rest, name)), key=len
    )
    segment = rest[len(f"{column} ") :]
    return [fit, keys.series(layer, column, "js_divergence", keys.slice(_or_none(segment)))]


def _is_segment(keys: Keys, text: str, column: str) -> bool:
    """Whether what follows a column's name in a text is a segment, or stands for none."""
    rest = text[len(f"{column} ") :]
    return (
        rest == "None" or rest in keys.segments or rest.startswith(tuple(f"{name}=" for name in keys.version_columns))
    )


def _or_none(segment: str) -> str | None:
    return None if segment == "None" else segment


def _alerts(keys: Keys, layer: str, troubles: dict[str, Any]) -> Record:
    broken = {
        keys.series(layer, subject, metric, keys.slice(segment)): calm_windows
        for subject, segment, metric, calm_windows in troubles["broken"]
    }
    active = [_alert(keys, layer, trouble) for trouble in troubles["open"]]
    return Record("Alerts", {"windows": troubles["windows"], "active": active, "broken": broken})


def _alert(keys: Keys, layer: str, trouble: list[Any]) -> Record:
    subject, segment, since, paged, slow = trouble
    return Record("ActiveAlert", [keys.target(layer, subject, segment), since, paged, slow])


def _breaches(keys: Keys, layer: str, name: str, bits: int) -> tuple[Any, Record]:
    """Fixed bands are only ever on a column."""
    column, _, segment = name.rpartition("\n")
    target = keys.target(layer, column, _or_none(segment))._replace(subject=keys.meanings(column)[0])
    paging, streak = divmod(bits, 2**_BREACH_BITS)
    return target, Record("Breaches", {"streak": streak, "paging": bool(paging & 1)})
