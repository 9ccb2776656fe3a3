"""Hard rules: the monitor's `contract`, and the Great Expectations suite that the user brings."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from drift_lib import values
from drift_lib.catalog.metrics import CONTRACT_METRICS
from drift_lib.config import MonitorConfig
from drift_lib.config.monitor import Rule
from drift_lib.errors import UserError
from drift_lib.layers import expectations
from drift_lib.model import ColumnType, Status
from drift_lib.series import ALL, Series, Subject

Form = Literal["number", "text", "boolean", "time", "present"]  # in which a rule reads a column
Scope = Literal["row", "unique", "window"]  # what a rule must see at once: one row, a window's repeats, or all of it

_FORMS: dict[ColumnType, Form] = {
    "number": "number",
    "text": "text",
    "boolean": "boolean",
    "time": "time",
    "other": "text",
}
_SEVERITIES: dict[str, Status] = {"critical": "critical", "warning": "warning"}  # any other raises nothing
_BOUNDS = ("min_value", "max_value")
_ACROSS_ROWS = ("increasing", "decreasing", "z_scores", "type")  # expectations on values that look at other rows too


class RequiredBy(NamedTuple):
    """The model versions that a `required` column binds, when only some of them have it."""

    version_column: str
    staged: list[str]
    binds: list[bool]  # for each staged version, and last for all other versions


@dataclass(frozen=True)
class HardRule:
    subject: Subject
    metric: str
    columns: dict[str, Form]  # what it reads, and as what
    scope: Scope
    expectation: Any = None
    mostly: float = 1
    severity: Status = "critical"
    required_by: RequiredBy | None = None

    @property
    def series(self) -> Series:
        return Series("schema", self.subject, self.metric)

    @property
    def reads(self) -> list[str]:
        return [*self.columns, *([self.required_by.version_column] if self.required_by else [])]


def contract_rules(config: MonitorConfig) -> list[HardRule]:
    return [rule for name, terms in config.contract.items() for rule in _of_column(name, terms, config.version_column)]


def suite_rules(config: MonitorConfig, types: Mapping[str, ColumnType]) -> list[HardRule]:
    """`types` has the source's columns, as the suite should see them."""
    rules = []
    seen = Counter[tuple[Subject, str]]()
    for expectation in _read_suite(Path(config.suite)) if config.suite else ():
        kind = expectation.expectation_type
        if config.source.sample and "row_count" in kind:
            raise UserError(f"The suite's {kind} would count only the sample. Remove it: volume is judged on all rows.")
        names = _named_columns(expectation)
        subject = Subject.of(names[0]) if names and not kind.startswith("expect_table") else ALL
        scope = _scope(expectation)
        forms = _forms(expectation, scope, subject, types)
        if forms.get(subject.column) == "time":
            expectation = _with_naive_bounds(expectation)
        seen[subject, kind] += 1
        metric = kind if seen[subject, kind] == 1 else f"{kind}_{seen[subject, kind]}"
        severity = getattr(getattr(expectation, "severity", None), "value", "critical")
        mostly = getattr(expectation, "mostly", 1)
        rules.append(HardRule(subject, metric, forms, scope, expectation, mostly, _SEVERITIES.get(severity, "ok")))
    return rules


def _of_column(name: str, terms: Rule, version_column: str | None) -> Iterator[HardRule]:
    gx = expectations.library().expectations

    def on_rows(key: str, form: Form, expectation: Any) -> HardRule:
        return HardRule(Subject.of(name), CONTRACT_METRICS[key], {name: form}, "row", expectation, terms.mostly)

    if terms.required:
        yield on_rows("required", "present", gx.ExpectColumnValuesToNotBeNull(column=name))
    if terms.min is not None:
        yield on_rows("min", "number", gx.ExpectColumnValuesToBeBetween(column=name, min_value=terms.min))
    if terms.max is not None:
        yield on_rows("max", "number", gx.ExpectColumnValuesToBeBetween(column=name, max_value=terms.max))
    if terms.values is not None:
        allowed = [values.spelled(value) for value in terms.values]
        yield on_rows("values", "text", gx.ExpectColumnValuesToBeInSet(column=name, value_set=allowed))
    if terms.unique:
        # A challenger scores the same rows as the champion, so a value may come once for each model version.
        key: dict[str, Form] = dict.fromkeys(filter(None, (name, version_column)), "text")
        yield HardRule(Subject.of(name), CONTRACT_METRICS["unique"], key, "unique", mostly=terms.mostly)


def _read_suite(path: Path) -> list[Any]:
    gx = expectations.library()
    try:
        written = json.loads(path.read_text("utf-8-sig"))["expectations"]
        suite = gx.ExpectationSuite("suite", expectations=[settings | {"id": None} for settings in written])
    except Exception as error:  # GX raises many kinds, with no common base
        raise UserError(f"{path} is not a Great Expectations 1.x suite in JSON: {error}") from None
    return list(suite.expectations)


def _named_columns(expectation: Any) -> list[str]:
    names = [name for key in ("column", "column_A", "column_B") if (name := getattr(expectation, key, None))]
    return names or list(getattr(expectation, "column_list", None) or [])


def _scope(expectation: Any) -> Scope:
    from great_expectations.expectations.expectation import ColumnMapExpectation

    kind = expectation.expectation_type
    if not isinstance(expectation, ColumnMapExpectation) or expectation.row_condition:
        return "window"
    if kind == "expect_column_values_to_be_unique":
        return "unique"
    return "window" if any(word in kind for word in _ACROSS_ROWS) else "row"


def _forms(expectation: Any, scope: Scope, subject: Subject, types: Mapping[str, ColumnType]) -> dict[str, Form]:
    reads_all = getattr(expectation, "row_condition", None) or "table_column" in expectation.expectation_type
    names = list(types) if reads_all else _named_columns(expectation)
    forms: dict[str, Form] = {name: "text" if scope == "unique" else _FORMS[types.get(name, "text")] for name in names}
    if forms.get(subject.column) == "text":
        forms[subject.column] = _implied_form(expectation)
    return forms


def _implied_form(expectation: Any) -> Form:
    """CSV has neither booleans nor times, so what a column of text is compared with tells its form."""
    compared = [*(getattr(expectation, "value_set", None) or ()), *(getattr(expectation, key, None) for key in _BOUNDS)]
    for value in compared:
        if isinstance(value, bool | date):
            return "boolean" if isinstance(value, bool) else "time"
    return "boolean" if getattr(expectation, "type_", None) in ("bool", "bool_", "boolean") else "text"


def _with_naive_bounds(expectation: Any) -> Any:
    """A column of times is read in UTC with no zone, so its bounds must be too."""
    bounds = {}
    for key in _BOUNDS:
        if bound := getattr(expectation, key, None):
            try:
                moment = datetime.fromisoformat(str(bound))
            except ValueError:
                message = f"The suite compares a column of times with {bound!r}. Write it as 2025-03-31."
                raise UserError(message) from None
            bounds[key] = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return expectation.copy(update=bounds)
