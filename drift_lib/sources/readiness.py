"""Whether all of a window's rows have arrived."""

import re

from drift_lib.config.monitor import MonitorConfig
from drift_lib.errors import UserError
from drift_lib.model import Span


def is_complete(config: MonitorConfig, span: Span) -> bool:
    """What `ready.sql` or `ready.marker` says. An asset is Airflow's to wait for."""
    if config.ready and config.ready.marker:
        return _exists(config.calendar.local(span.start).strftime(config.ready.marker))
    if config.ready and config.ready.sql:
        return _is_true(config.ready.sql, config, span)
    return True


def _exists(marker: str) -> bool:
    from pyarrow.fs import FileType

    from drift_lib.sources.listing import locate

    system, path = locate(marker)
    return bool(system.get_file_info(path).type != FileType.NotFound)


def _is_true(sql: str, config: MonitorConfig, span: Span) -> bool:
    import sqlalchemy as sa

    from drift_lib.sources.database import connect, verbatim

    if config.source.path:
        raise UserError("`ready.sql` needs a source in a database. For files, use `ready.marker`.")
    database = connect(config.source, config.timezone)
    sql = verbatim(sql)
    parameters: list[sa.BindParameter[object]] = []
    for name, moment in span._asdict().items():
        sql, uses = re.subn(rf"(?<![:\w])\\:{name}\b", f"(:{name})", sql)
        local = config.calendar.local(moment)
        wall = local.replace(tzinfo=None)
        value = {"postgresql": local, "duckdb": local, "sqlite": wall.isoformat(" ")}.get(database.dialect, wall)
        parameters += [sa.bindparam(name, value)] if uses else []
    answer = database.first_value(sa.text(sql).bindparams(*parameters))
    return bool(answer) and str(answer).strip().lower() not in ("0", "f", "false", "n", "no")
