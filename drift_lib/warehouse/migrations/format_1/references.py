"""References, the accepts among them, and their label baselines."""

from collections import defaultdict
from pathlib import PurePath
from typing import Any, NamedTuple

import sqlalchemy as sa

from drift_lib.warehouse.migrations.format_1.documents import Record, read, renamed, write
from drift_lib.warehouse.migrations.format_1.findings import Findings
from drift_lib.warehouse.migrations.format_1.keys import WHOLE, Keys, Slice
from drift_lib.warehouse.migrations.format_1.store import NewColumns, Store


class _Dates(NamedTuple):
    model_version: str | None
    valid_from: int | None
    valid_until: int | None

    @staticmethod
    def of(row: Any) -> "_Dates":
        return _Dates(row.model_version, row.valid_from, row.valid_until)


def convert_references(store: Store, findings: Findings, training_path: str | None) -> None:
    def convert(row: Any) -> NewColumns:
        summary = {key: value for key, value in row.summary.items() if key != "settings"}
        reference = read(row.content)
        _name_whole_path(reference.contents["settings"], training_path)
        return {"content": write(_reference(reference, findings)), "summary": summary}

    store.rewrite("references", convert)


def _name_whole_path(fit_settings: dict[str, Any], training_path: str | None) -> None:
    """A training file was known by its name alone."""
    _, section = fit_settings["reference"]
    source = section.get("source", {})
    if training_path and source.get("path") == PurePath(training_path).name:
        source["path"] = training_path


def _reference(reference: Record, findings: Findings) -> Record:
    keys = findings.keys
    fields = reference.contents
    layout = fields["layout"].contents
    layout["segments"] = {
        column: [keys.column_value(f"{column}={value}") for value in values]
        for column, values in layout["segments"].items()
    }
    for column in fields["columns"].values():
        for name in ("segments", "segment_history"):
            column.contents[name] = by_segment(keys, column.contents[name])
    whole = keys.wholes[fields["version"]]
    fields["keys"] = {subject: key for name, key in fields["keys"].items() for subject in keys.meanings(name)}
    fields["history"] = {layer: findings.history(layer, whole, old) for layer, old in fields["history"].items()}
    fields["settings"] = Record("FitSettings", fields["settings"])
    fields["origin"] = _origin(fields["origin"])
    fields["label_origin"] = _origin(fields["label_origin"])
    return reference


def by_segment(keys: Keys, by_name: dict[str, Any]) -> dict[Any, Any]:
    return {keys.column_value(name): counts for name, counts in by_name.items()}


def _origin(old: dict[str, Any]) -> Record:
    if "windows" not in old:
        return Record("Origin", old)
    return Record("Origin", old | {"windows": [Record("Span", span) for span in old["windows"]]})


def convert_accepts(store: Store, keys: Keys) -> None:
    """An accept was a whole reference with dates. That now serves both as its rows and as the result of its recipe."""
    references = {row.version: row for row in store.rows("references")}
    names = _accepted_names(store)
    successors = _successors(references, sorted(names))
    fitted = {row.model_version: row.version for row in references.values() if _is_fitted(row)}
    earlier: dict[int, _Dates] = {}  # by the id of the accept
    for version in sorted(names):
        row = references[successors.get(version, version)]
        subjects = [subject for name in names[version] for subject in keys.meanings(name)]
        accept = _Dates.of(row)._asdict() | {
            "monitor_id": store.monitor,
            "subjects": subjects or sa.null(),
            "superseded": row.retired,
            "content": row.content,
        }
        accepts = store.table("accepts")
        number = store.connection.execute(accepts.insert().values(accept).returning(accepts.c.id)).scalar_one()
        if not row.retired:
            earlier[number] = _Dates.of(row)
            in_force = [each for each, dates in earlier.items() if _is_in_force(dates, row)]
            update = store.table("references").update().filter_by(monitor_id=store.monitor, version=row.version)
            store.connection.execute(update.values(recipe=[fitted[row.model_version], in_force]))


def _accepted_names(store: Store) -> dict[int, list[str]]:
    """By the version of each reference that an accept made. No names means all subjects."""
    return {
        version: action.subject.split(", ") if action.subject else []
        for action in store.rows("actions", store.table("actions").c.action == "accept")
        for version in action.detail["reference_versions"]
    }


def _successors(references: dict[int, Any], accepted: list[int]) -> dict[int, int]:
    """The reference that now stands for each accept, if any does.

    An edit of the monitor file made each reference again, with its dates and in its order. A fit retired them all.
    """
    standing: dict[_Dates, list[int]] = defaultdict(list)
    for row in references.values():
        if not row.retired:
            standing[_Dates.of(row)].append(row.version)
    successors = {}
    for version in reversed(accepted):
        if candidates := standing[_Dates.of(references[version])]:
            successors[version] = candidates.pop()
    return successors


def _is_fitted(row: Any) -> bool:
    return not row.retired and row.valid_from is None


def _is_in_force(accept: _Dates, reference: Any) -> bool:
    """Whether it still was, in the first window of a later accept's reference."""
    has_ended = accept.valid_until is not None and accept.valid_until <= reference.valid_from
    return accept.model_version == reference.model_version and not has_ended


def convert_label_baselines(store: Store, findings: Findings, judged_against: dict[int, str]) -> None:
    """A baseline did not say which model version it is of. The judge's state has the key of each reference's."""
    keys = findings.keys
    wholes = {key: keys.wholes[version] for version, key in judged_against.items()}
    standing = store.rows("references", ~store.table("references").c.retired)
    never_judged = {keys.wholes[row.version] for row in standing if row.version not in judged_against} or {WHOLE}
    baselines = store.table("label_baselines")
    if (
        len(never_judged) > 1
    ):  # so the others could be of any of these. No verdict used them, and they are learned again
        unused = baselines.delete().where(store.of_monitor("label_baselines"), baselines.c.key.not_in(list(wholes)))
        store.connection.execute(unused)

    def convert(row: Any) -> NewColumns:
        whole = wholes[row.key] if row.key in wholes else next(iter(never_judged))
        return {"content": write(_label_baseline(read(row.content), whole, findings))}

    store.rewrite("label_baselines", convert)


def _label_baseline(baseline: Record, whole: Slice, findings: Findings) -> Record:
    keys = findings.keys
    fields = renamed(baseline.contents, {"names": "series"})
    fields["series"] = [
        keys.series("performance", "model", metric, keys.within(whole, segment)) for segment, metric in fields["series"]
    ]
    fields["evidence"] = {keys.within(whole, segment): evidence for segment, evidence in fields["evidence"]}
    fields["history"] = findings.history("performance", whole, fields["history"])
    return Record("LabelBaseline", fields)
