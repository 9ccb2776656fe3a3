"""Reading a monitor file."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from drift_lib.config.monitor import MonitorConfig
from drift_lib.errors import UserError


def load(path: str | Path) -> MonitorConfig:
    path = Path(path)
    return parse(yaml.safe_load(path.read_text("utf-8-sig")), path.resolve().parent)


def parse(settings: dict[str, Any], folder: Path) -> MonitorConfig:
    """Check a monitor's settings. Relative paths are taken from `folder`."""
    for holder in (settings, settings.get("reference"), settings.get("labels")):
        if holder and holder.get("source", {}).get("path"):
            holder["source"]["path"] = str(folder / holder["source"]["path"])
    try:
        return MonitorConfig.model_validate(settings)
    except ValidationError as error:
        raise UserError(str(error)) from None
