"""A proposal as a monitor file that explains itself."""

import re
from typing import Any

import yaml

from drift_lib.setup.proposal import Proposal

_WIDTH = 100
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)(\.*/|[^\W\d])[\w./-]*|\d{4}-\d\d-\d\d")


def as_yaml(proposal: Proposal, name: str, place: dict[str, str]) -> str:
    """`place` is the `path` or `url` as the file should give it."""
    source = place | proposal.source.model_dump(exclude_defaults=True, exclude=set(place))
    plan = proposal.schedule
    lines = [
        "# Proposed by `drift init`. After a change, try it with `drift check`.",
        _entry("name", name),
        _entry("source", source),
        _entry("timestamp", proposal.timestamp),
        _entry("id", proposal.id, "counts repeated rows, and joins labels") if proposal.id else "# id: COLUMN",
        _entry("window", plan.window, f"usually {plan.rows:,} rows; or hour, day, week, month, snapshot"),
        _entry("timezone", proposal.timezone, "cuts the windows, and is the zone of timestamps that name none"),
        "# delay: 2h  # how long after a window closes its data is complete",
        "",
        "# What normal looks like. Best is a stretch when the model did well, or {source: {path: train.parquet}}.",
        _entry("reference", dict(zip(("from", "to"), plan.reference, strict=True))),
        "",
        _entry("features", proposal.features),
        *(_commented(f"Left out ({reason})", names) for reason, names in proposal.left_out.items()),
    ]
    if proposal.categorical:
        lines += ["# Numbers that are only names.", _entry("categorical", proposal.categorical)]
    if proposal.segments:
        others = ", ".join(map(_flow, proposal.segments[1:4]))
        remark = "each value is also judged alone" + (f"; others that would do: {others}" if others else "")
        lines.append(_entry("segments", proposal.segments[:1], remark))
    lines += ["", *_model(proposal), ""]
    lines += ["# Who is paged, as Apprise URLs.", "# notify:", '#   - {url: "${SLACK_URL}", severity: critical}']
    return "\n".join(lines) + "\n"


def _model(proposal: Proposal) -> list[str]:
    labels = proposal.labels or {"column": "COLUMN"}
    if not proposal.model:
        heading = "# With the model's score in the data, these watch its predictions and its performance too."
        return [heading, _commented("model", {"task": "binary", "score": "COLUMN"}), _commented("labels", labels)]
    remark = "add `threshold` if it is not 0.5" if proposal.model["task"] == "binary" else ""
    return [_entry("model", proposal.model, remark), (_entry if proposal.labels else _commented)("labels", labels)]


def _commented(key: str, value: Any) -> str:
    return "# " + _entry(key, value).replace("\n", "\n# ")


def _entry(key: str, value: Any, remark: str = "") -> str:
    lines = [f"{key}: {_flow(value)}"]
    if isinstance(value, list) and len(lines[0]) > _WIDTH:
        lines = [f"{key}: [", " "]
        for member in map(_flow, value):
            if len(lines[-1] + member) > _WIDTH and lines[-1].strip():
                lines.append(" ")
            lines[-1] += f" {member},"
        lines[-1] = lines[-1].removesuffix(",") + "]"
    return "\n".join(lines) + (f"  # {remark}" if remark else "")


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str) or _PLAIN.fullmatch(value):
        return str(value)
    return str(yaml.safe_dump(value, default_style='"', allow_unicode=True, width=10**9)).strip()
