"""Hard rules: the monitor's `contract`, and the Great Expectations suite that the user brings."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from drift_lib import values
from drift_lib.config import MonitorConfig
from drift_lib.errors import UserError
from drift_lib.layers import expectations
from drift_lib.model import ALL, ColumnType, Status

Form = Literal["number", "text", "boolean", "time", "present"]
Scope = Literal["row", "unique", "window"]
_FORMS: dict[ColumnType, Form] = {
    "number": "number",
    "text": "text",
    "boolean": "boolean",
    "time": "time",
    "other": "text",
}
_BOUNDS = ("min_value", "max_value")
_ACROSS_ROWS = ("increasing", "decreasing", "z_scores", "type")  # expectations on values that look at other rows too


class Users(NamedTuple):
    column: str  # that names the model version
    staged: list[str]
    uses: list[bool]  # for each of those, and last for all other versions


@dataclass(frozen=True)
class Check:
    subject: str
    metric: str
    columns: dict[str, Form]  # what it reads, and as what
    scope: Scope
    expectation: Any = None
    mostly: float = 1
    severity: Status = "critical"
    users: Users | None = None  # of a `required` column that only some model versions have

    @property
    def reads(self) -> list[str]:
        return [*self.columns, *([self.users.column] if self.users else [])]


def checks(config: MonitorConfig, types: Mapping[str, ColumnType]) -> list[Check]:
    """`types` has the source's columns, as a suite should see them."""
    found: list[Check] = []
    for name, rule in config.contract.items():
        gx = expectations.library().expectations
        rules: list[tuple[str, Form, Any]] = []
        if rule.required:
            rules.append(("required", "present", gx.ExpectColumnValuesToNotBeNull(column=name)))
        if rule.min is not None:
            rules.append(("min", "number", gx.ExpectColumnValuesToBeBetween(column=name, min_value=rule.min)))
        if rule.max is not None:
            rules.append(("max", "number", gx.ExpectColumnValuesToBeBetween(column=name, max_value=rule.max)))
        if rule.values is not None:
            allowed = [values.spelled(value) for value in rule.values]
            rules.append(("values", "text", gx.ExpectColumnValuesToBeInSet(column=name, value_set=allowed)))
        found += [Check(name, f"contract_{key}", {name: form}, "row", each, rule.mostly) for key, form, each in rules]
        if rule.unique:
            # A challenger scores the same rows as the champion.
            key: dict[str, Form] = dict.fromkeys(filter(None, (name, config.version_column)), "text")
            found.append(Check(name, "contract_unique", key, "unique", mostly=rule.mostly))
    return found + (_suite(Path(config.suite), types, bool(config.source.sample)) if config.suite else [])


def _suite(path: Path, types: Mapping[str, ColumnType], sampled: bool) -> list[Check]:
    gx = expectations.library()
    from great_expectations.expectations.expectation import ColumnMapExpectation

    try:
        written = json.loads(path.read_text("utf-8-sig"))["expectations"]
        suite = gx.ExpectationSuite("suite", expectations=[each | {"id": None} for each in written])
    except Exception as error:  # GX raises many kinds, with no common base
        raise UserError(f"{path} is not a Great Expectations 1.x suite in JSON: {error}") from None
    found, seen = [], Counter[tuple[str, str]]()
    for each in suite.expectations:
        kind = each.expectation_type
        if sampled and "row_count" in kind:
            raise UserError(f"The suite's {kind} would count only the sample. Remove it: volume is judged on all rows.")
        names = [getattr(each, key) for key in ("column", "column_A", "column_B") if getattr(each, key, None)]
        names = names or list(getattr(each, "column_list", None) or [])
        subject = names[0] if names and not kind.startswith("expect_table") else ALL
        plain = isinstance(each, ColumnMapExpectation) and not each.row_condition
        scope: Scope = "row" if plain and not any(word in kind for word in _ACROSS_ROWS) else "window"
        if plain and kind == "expect_column_values_to_be_unique":
            scope = "unique"
        if getattr(each, "row_condition", None) or "table_column" in kind:
            names = list(types)
        forms: dict[str, Form] = {
            name: "text" if scope == "unique" else _FORMS[types.get(name, "text")] for name in names
        }
        # CSV has neither booleans nor times, so what the values are compared with tells.
        compared = [*(getattr(each, "value_set", None) or ()), *(getattr(each, key, None) for key in _BOUNDS)]
        for value in compared:
            if isinstance(value, bool | date) and forms.get(subject) == "text":
                forms[subject] = "boolean" if isinstance(value, bool) else "time"
        if forms.get(subject) == "text" and getattr(each, "type_", None) in ("bool", "bool_", "boolean"):
            forms[subject] = "boolean"
        if forms.get(subject) == "time":
            each = each.copy(update={key: _time(bound) for key in _BOUNDS if (bound := getattr(each, key, None))})
        seen[subject, kind] += 1
        metric = kind if seen[subject, kind] == 1 else f"{kind}_{seen[subject, kind]}"
        severity = getattr(getattr(each, "severity", None), "value", "critical")
        status: Status = "critical" if severity == "critical" else "warning" if severity == "warning" else "ok"
        found.append(Check(subject, metric, forms, scope, each, getattr(each, "mostly", 1), status))
    return found


def _time(bound: object) -> datetime:
    """As the column is: in UTC, with no zone."""
    try:
        moment = datetime.fromisoformat(str(bound))
    except ValueError:
        raise UserError(f"The suite compares a column of times with {bound!r}. Write it as 2025-03-31.") from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
