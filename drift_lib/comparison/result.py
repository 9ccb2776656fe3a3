"""A comparison's findings, as records, a data frame, text or HTML."""

import math
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from drift_lib import wording
from drift_lib.model import ROW_COUNT, Finding, Layer, Status, worst
from drift_lib.profile.bins import FIRST_ORDERED
from drift_lib.stats.divergences import NATS_PER_BIT, shares

if TYPE_CHECKING:
    import pandas as pd

_IN_UNIT = ("value", "low", "high", "usual", "warning_at", "critical_at", "usual_low", "usual_high", "sampling")
_BARS = " ▁▂▃▄▅▆▇█"
_MOST_BARS = 14


@dataclass(repr=False)
class Comparison:
    """Shows itself in a notebook. `to_frame` gives every number."""

    _findings: list[tuple[Layer, Finding]]
    _shapes: dict[str, tuple[list[str], np.ndarray]]  # each feature's bins, and the two sides' counts
    reference_rows: int
    current_rows: int
    unit: str = "bits"

    @property
    def findings(self) -> list[tuple[Layer, Finding]]:
        """Within the univariate layer, the JSDs come first, the furthest past its band at the top."""
        return [(layer, _in_nats(each) if self.unit == "nats" else each) for layer, each in self._findings]

    @property
    def status(self) -> Status:
        drift = [each.status for layer, each in self._findings if layer != "schema" and each.baseline]
        return worst(
            *drift or ["ok" if self.current_rows else "insufficient"], *(each.status for _, each in self._raised())
        )

    @property
    def drifted(self) -> list[str]:
        return [each.subject for layer, each in self._raised() if layer == "univariate"]

    def to_records(self) -> list[dict[str, Any]]:
        """Fit for strict JSON: an infinite value is null, with `infinite` in its detail."""
        records = []
        for layer, finding in self.findings:
            if finding.value is not None and math.isinf(finding.value):
                finding = finding._replace(value=None, detail=(finding.detail or {}) | {"infinite": True})
            record = {"layer": layer} | finding._asdict()
            records.append({key: value for key, value in record.items() if key not in ("reference_version", "history")})
        return records

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_records()).assign(value=[each.value for _, each in self.findings])

    def summary(self) -> str:
        features = sum(each.metric == "js_divergence" for _, each in self._findings)
        drifted = f" {len(self.drifted)} of {features} features drifted." if features else ""
        return f"{self.status}: {self.current_rows:,} rows against {self.reference_rows:,}.{drifted}"

    def table(self) -> list[list[str]]:
        """A header, and a line for each feature."""
        header = ["status", "feature", f"JSD ({self.unit})", "warns at", "reference", "current", "bins that moved"]
        return [header] + [self._line(each) for _, each in self.findings if each.metric == "js_divergence"]

    def notes(self) -> list[str]:
        """Schema differences, and the classifier's verdict."""
        lines = []
        for layer, each in self._findings:
            detail = each.detail or {}
            if layer == "multivariate" and (each.metric == "roc_auc" or each.status != "ok"):
                lines.append(_classifier(each))
            elif "infinite" in detail:
                lines.append(f"Schema: {each.subject} has {detail['infinite']:,} infinite values.")
            elif each.metric == "unreadable_share":
                lines.append(
                    f"Schema ({each.status}): {each.subject} has {detail['rows']:,} cells that are not numbers."
                )
            elif layer == "schema" and (each.status != "ok" or detail) and each.subject != ROW_COUNT:
                lines.append(f"Schema ({'note' if each.status == 'ok' else each.status}): {wording.change(each)}")
        return lines

    def __repr__(self) -> str:
        drifted = [
            f"{line[1]}: JSD {line[2]} {self.unit}; {line[-1]}" for line in self.table()[1:] if line[1] in self.drifted
        ]
        return "\n".join([self.summary(), *drifted, *self.notes()])

    def _repr_html_(self) -> str:
        header, *lines = self.table()

        def row(cells: list[str], tag: str) -> str:
            weight = ";font-weight:bold" if cells[0] in ("warning", "critical") else ""
            style = f"text-align:left;white-space:pre;font-family:monospace{weight}"
            return "<tr>" + "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

        body = f"<table>{row(header, 'th')}{''.join(row(line, 'td') for line in lines)}</table>" if lines else ""
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes())
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.summary())}</b></p>{body}{notes}</div>'

    def _raised(self) -> list[tuple[Layer, Finding]]:
        return [(layer, each) for layer, each in self._findings if each.status in ("warning", "critical")]

    def _line(self, finding: Finding) -> list[str]:
        counts = self._shapes[finding.subject][1]
        # Missing and unseen values come last, where they do not break up the shape.
        both = np.roll(shares(counts), -FIRST_ORDERED, axis=1)
        both = both[:, both.any(0)]
        both = both[:, np.sort(np.argsort(-both.max(0), kind="stable")[:_MOST_BARS])]
        bars = ["".join(_BARS[int(np.ceil(8 * share / both.max()))] for share in side) for side in both]
        moved = (finding.detail or {}).get("bins", [])[:2] if finding.status in ("warning", "critical") else []
        numbers = ["n/a" if number is None else f"{number:.4f}" for number in (finding.value, finding.warning_at)]
        changes = "; ".join(f"{b['bin']}: {wording.percent(b['was'])} -> {wording.percent(b['now'])}" for b in moved)
        return [finding.status, finding.subject, *numbers, *bars, changes]


def _classifier(finding: Finding) -> str:
    if finding.value is None:
        return "Classifier: too few distinct rows to try."
    what = "the two apart" if finding.metric == "roc_auc" else "the two apart by how features go together"
    relied = (finding.detail or {}).get("relied_on")
    if finding.status == "ok":
        return f"Classifier (ok): it can hardly tell {what}, with a {finding.metric} of {finding.value:.3f}."
    by = f", relying on {', '.join(relied)}" if relied else ""
    return f"Classifier ({finding.status}): it tells {what}, with a {finding.metric} of {finding.value:.3f}{by}."


def _in_nats(finding: Finding) -> Finding:
    if not finding.unit.endswith("bits"):
        return finding
    factor = NATS_PER_BIT if finding.unit == "bits" else NATS_PER_BIT**0.5
    changes: dict[str, Any] = {
        name: number * factor for name in _IN_UNIT if (number := getattr(finding, name)) is not None
    }
    if finding.detail and "bins" in finding.detail:
        changes["detail"] = {"bins": [each | {"part": each["part"] * factor} for each in finding.detail["bins"]]}
    return finding._replace(unit=finding.unit.replace("bits", "nats"), **changes)
