"""Where links lead: to URLs in the app, and to anchors in a report, which has only some of the pages."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode


@dataclass(frozen=True)
class Links:
    root: str | None = None  # the path that the app is mounted at; None in a report
    span: tuple[tuple[str, Any], ...] = ()  # the query that keeps the same windows in view
    features: Collection[str] = ()  # that a report has sections for

    @property
    def served(self) -> bool:
        return self.root is not None

    def home(self) -> str | None:
        return f"{self.root}/" if self.served else None

    def monitor(self, monitor: str, page: str = "", **query: Any) -> str | None:
        """A value of None takes a key out of the query."""
        if not self.served:
            return None
        given = urlencode({key: value for key, value in (dict(self.span) | query).items() if value is not None})
        return f"{self.root}/monitors/{quote(monitor, safe='')}{page and '/'}{page}{given and '?'}{given}"

    def feature(self, monitor: str, name: str, window: str | None = None, segment: str | None = None) -> str | None:
        if not self.served:
            return f"#{anchor(name)}" if name in self.features else None
        return self.monitor(monitor, "feature", name=name, window=window, segment=segment)

    def incident(self, incident: int) -> str:
        return f"{self.root}/incidents/{incident}" if self.served else f"#incident-{incident}"


def anchor(feature: str) -> str:
    return f"feature-{hashlib.sha256(feature.encode()).hexdigest()[:10]}"
