"""Stored monitors and their references."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from drift_lib.labels.baseline import LabelBaseline
from drift_lib.packing import pack, unpack
from drift_lib.profile.reference import Reference
from drift_lib.warehouse.connection import Warehouse, upsert
from drift_lib.warehouse.tables import label_baselines, monitors, references
from drift_lib.windows import now


class Validity(NamedTuple):
    """Which rows and windows a reference is for."""

    version: int
    model_version: str | None
    valid_from: int | None
    valid_until: int | None


def find_monitor(connection: sa.Connection, name: str) -> sa.Row[Any] | None:
    return connection.execute(monitors.select().filter_by(name=name)).first()


def register(warehouse: Warehouse, name: str, settings: dict[str, Any], path: str | None) -> int:
    """A monitor's id. It is added if it is new."""
    with warehouse.reading() as connection:
        found = find_monitor(connection, name)
    if found is None:
        with warehouse.writing() as connection:
            if find_monitor(connection, name) is None:
                connection.execute(monitors.insert().values(name=name, settings=settings, path=path))
            found = find_monitor(connection, name)
    assert found
    return int(found.id)


def validities(connection: sa.Connection, monitor: int) -> list[Validity]:
    """Those that are not retired, in rising order of precedence."""
    query = sa.select(*(references.c[name] for name in Validity._fields)).filter_by(monitor_id=monitor, retired=False)
    found = [Validity(*row) for row in connection.execute(query)]
    return sorted(found, key=lambda each: (-(2**62) if each.valid_from is None else each.valid_from, each.version))


def in_force(known: list[Validity], window: int) -> dict[str | None, Validity]:
    """By model version, the main one first."""
    applying = {
        each.model_version: each
        for each in known
        if (each.valid_from is None or each.valid_from <= window)
        and (each.valid_until is None or window < each.valid_until)
    }
    return dict(sorted(applying.items(), key=lambda item: (item[0] is not None, item[0] or "")))


def load(connection: sa.Connection, monitor: int, version: int) -> Reference:
    query = sa.select(references.c.content).filter_by(monitor_id=monitor, version=version)
    reference: Reference = unpack(connection.execute(query).scalar_one())
    return reference


def save(
    connection: sa.Connection,
    monitor: int,
    reference: Reference,
    valid_from: int | None = None,
    valid_until: int | None = None,
    retire: tuple[int, ...] = (),
) -> None:
    """Give a reference the next version. Retired ones stay, for the windows that were judged against them."""
    latest = connection.execute(sa.select(sa.func.max(references.c.version)).filter_by(monitor_id=monitor)).scalar()
    reference.version = (latest or 0) + 1
    summary = {
        "rows": reference.rows,
        "span": reference.span,
        "last_windows": [start for start, _ in reference.origin.get("windows", ())[-40:]],
        "file": reference.origin.get("path"),
        "features": reference.layout.features,
        "left_out": reference.left_out,
        "settings": {key: value for key, value in reference.settings.items() if key != "bins"},
    }
    mine = references.c.monitor_id == monitor
    connection.execute(references.update().where(mine, references.c.version.in_(retire)).values(retired=True))
    row = Validity(reference.version, reference.model_version, valid_from, valid_until)._asdict()
    stored = {"retired": False, "created_at": now(), "summary": summary, "content": pack(reference)}
    connection.execute(references.insert().values(monitor_id=monitor, **row, **stored))


def load_label_baseline(connection: sa.Connection, monitor: int, key: str) -> LabelBaseline | None:
    content = connection.execute(sa.select(label_baselines.c.content).filter_by(monitor_id=monitor, key=key)).scalar()
    return None if content is None else unpack(content)


def save_label_baseline(connection: sa.Connection, monitor: int, key: str, baseline: LabelBaseline) -> None:
    upsert(connection, label_baselines, [{"monitor_id": monitor, "key": key, "content": pack(baseline)}])
