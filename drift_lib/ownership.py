"""Which file a monitor's name belongs to. Two models under one name would resolve each other's incidents."""

import shlex
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from drift_lib.config import MonitorConfig, load
from drift_lib.config.salvage import salvage
from drift_lib.config.source import place_of
from drift_lib.errors import UserError
from drift_lib.job import Job
from drift_lib.warehouse import actions, monitors

_PLACE_KEYS = ("path", "connection", "table", "query")  # of a source
_OUTPUT_KEYS = ("score", "prediction")  # of a model. `scores` may be stored without its classes


def claim(job: Job) -> None:
    """Refuse a file whose `name` is that of another file's monitor. One that has only moved is followed."""
    stored = job.stored()
    if problem := conflict(job.config, stored):
        raise UserError(problem)
    if job.config.file not in (None, stored.path):
        move(job, None, None)


def move(job: Job, actor: str | None, reason: str | None) -> None:
    """Make the job's file the one that defines the monitor of its name."""
    old = job.stored().path
    new = job.config.file
    with job.warehouse.writing(job.monitor) as connection:
        monitors.update(connection, job.monitor, path=new)
        if old and new and not _is_same_file(old, new):
            actions.record(connection, job.monitor, "move", actor, reason, detail={"old_path": old, "new_path": new})


def conflict(config: MonitorConfig, stored: sa.Row[Any]) -> str | None:
    """Tell why a file may not use a stored monitor's name, if it may not."""
    if config.file is None or stored.path is None or _is_same_file(config.file, stored.path):
        return None
    if salvage(stored.path).name == config.name:
        if _is_another_checkout(config, stored.path):
            return None
    elif _watches_the_same(config, stored):
        return None
    return (
        f"The name {config.name!r} belongs to the monitor of {stored.path}. Give this one a `name` of its own."
        f" If it is the same monitor and its file has moved, run `drift move {shlex.quote(config.file)}`."
    )


def _is_same_file(first: str, second: str) -> bool:
    return Path(first).resolve() == Path(second).resolve()


def _is_another_checkout(config: MonitorConfig, other_file: str) -> bool:
    """Some deployments keep each revision of the monitors in a folder of its own."""
    try:
        other = load(other_file)
    except UserError:
        return False
    has_same_name = Path(other_file).name == Path(str(config.file)).name
    same_outputs = (other.model and other.model.outputs) == (config.model and config.model.outputs)
    return has_same_name and other.source == config.source and same_outputs


def _watches_the_same(config: MonitorConfig, stored: sa.Row[Any]) -> bool:
    """The other file is gone, or is on another machine. Only what the warehouse knows of it can be compared."""
    settings = config.model_dump(mode="json", exclude_defaults=True)
    new = _only(settings["source"], _PLACE_KEYS)
    old = _only(stored.settings["source"], _PLACE_KEYS)
    same_rows = new == old or place_of(new, config.file) == place_of(old, stored.path)
    outputs = [_only(each.get("model", {}), _OUTPUT_KEYS) for each in (settings, stored.settings)]
    return same_rows and outputs[0] == outputs[1]


def _only(section: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: section[key] for key in keys if key in section}
