"""A policy that is just enough to send messages, for a monitor whose file is broken or gone."""

from typing import Any

import sqlalchemy as sa

from drift_lib.config import MonitorConfig
from drift_lib.config.monitor import ReferenceConfig
from drift_lib.config.salvage import channels_among, salvage
from drift_lib.policy.policy import Policy, Records
from drift_lib.warehouse import actions, monitors

_MESSAGE_KEYS = ("window", "timezone", "owner", "runbook")


def stand_in_policy(connection: sa.Connection, stored: sa.Row[Any], file: str | None) -> Policy:
    """It has whichever channels can be read of the file, or else those that the warehouse knows."""
    # Of a channel, only the name of an Airflow connection is stored, and never a URL.
    channels = (file and salvage(file).channels) or channels_among(stored.settings.get("notify", []))
    known = {key: stored.settings[key] for key in _MESSAGE_KEYS if key in stored.settings}
    config = MonitorConfig.model_construct(
        name=stored.name, notify=channels, reference=ReferenceConfig.model_construct(), **known
    )
    records = Records(
        silenced=set(actions.silences(connection, stored.id)),
        redaction=monitors.redaction_for(stored, stored.settings.get("redact", ())),
    )
    return Policy(config, records)
