"""Where an Airflow `http` connection posts. An Apprise URL holds no certificate or proxy, and rewrites a query."""

import json
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import quote, unquote

SCHEME = "airflow-http:"


@dataclass(frozen=True, repr=False)  # any field may hold a secret
class Endpoint:
    url: str
    login: str | None
    password: str
    headers: dict[str, str]
    options: dict[str, Any]  # the extras that are not headers, by the names that `requests` has for them

    def address(self) -> str:
        """All of it as one word, so that it can reach a task's subprocess in a variable, as other addresses do."""
        return SCHEME + quote(json.dumps(asdict(self)), safe="")

    @staticmethod
    def at(address: str) -> "Endpoint":
        return Endpoint(**json.loads(unquote(address.removeprefix(SCHEME))))
