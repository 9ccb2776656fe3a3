"""One monitor's rows, in the tables as they are while the migration runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

ROWS_AT_ONCE = 32  # a checkpoint or a profile can be megabytes
NewColumns = dict[str, Any]


@dataclass(frozen=True)
class Store:
    connection: sa.Connection
    metadata: sa.MetaData
    monitor: int

    def table(self, name: str) -> sa.Table:
        return self.metadata.tables[f"drift_{name}"]

    def of_monitor(self, name: str) -> Any:
        """A condition on a table."""
        table = self.table(name)
        if name != "incident_events":
            return table.c.monitor_id == self.monitor
        incidents = sa.select(self.table("incidents").c.id).where(self.of_monitor("incidents"))
        return table.c.incident_id.in_(incidents)

    def rows(self, name: str, *conditions: Any) -> list[sa.Row[Any]]:
        """In the order of their keys."""
        table = self.table(name)
        query = table.select().where(self.of_monitor(name), *conditions).order_by(*table.primary_key)
        return list(self.connection.execute(query))

    def rewrite(self, name: str, convert: Callable[[Any], NewColumns], *conditions: Any) -> None:
        """Set in each row the columns that `convert` returns for it. Those must not be a part of its key."""
        table = self.table(name)
        key_columns = list(table.primary_key)
        keys = self.connection.execute(sa.select(*key_columns).where(self.of_monitor(name), *conditions)).all()
        # Each key is bound by itself, which lets both databases find the row by its index.
        is_row = [column == sa.bindparam(f"key_{column.name}") for column in key_columns]
        select = table.select().where(*is_row)
        update = table.update().where(*is_row)
        for first in range(0, len(keys), ROWS_AT_ONCE):
            some = keys[first : first + ROWS_AT_ONCE]
            bound = [{f"key_{column}": value for column, value in key._asdict().items()} for key in some]
            changes = [key | convert(self.connection.execute(select, key).one()) for key in bound]
            self.connection.execute(update, changes)
