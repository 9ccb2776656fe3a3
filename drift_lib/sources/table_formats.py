"""Recognising the folder of a Delta, Iceberg, Hudi or Hive ACID table.

Such a table keeps the files of its earlier versions, and only its log tells which are current. Read as plain files, it
gives rows twice, and rows that were deleted.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

# What each format keeps in the table's own folder, as globs.
LOG_FILES = {"Delta": "_delta_log/*", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie/hoodie.properties"}
READABLE_FORMATS = ("Delta", "Iceberg")  # through their own libraries
HUDI_PARTITION_MARK = ".hoodie_partition_metadata"  # its partitions need not be named key=value

# The rest of a path below a table's folder. Hudi and Hive also leave a mark in each partition.
_MARKS = {
    "Delta": re.compile(r"/_delta_log/"),
    "Iceberg": re.compile(r"(/metadata)?/v?\d[^/]*\.metadata\.json(\.gz)?$"),
    "Hudi": re.compile(r"/\.hoodie(/|$|_partition_metadata)"),
    "Hive ACID": re.compile(r"/[^/]*/_orc_acid_version$"),
}
_ICEBERG_DATA_FOLDER = "data"


class Table(NamedTuple):
    format: str
    folder: str

    @property
    def problem(self) -> str:
        return f"{self.folder} is a table in the {self.format} format, whose files include replaced and deleted rows."


def tables_among(paths: Iterable[str]) -> list[Table]:
    """Return the tables whose logs or marks are among these paths."""
    tables = set()
    for path in paths:
        for table_format, mark in _MARKS.items():
            if found := mark.search(path):
                tables.add(Table(table_format, path[: found.start()]))
    return sorted(tables)


def folders_above(folder: str) -> list[str]:
    """Return the folders of which this one may be a partition, or an Iceberg table's data."""
    folders: list[str] = []
    while True:
        folder, _, name = folder.rpartition("/")
        is_top = not folder or folder.endswith("/")  # the second is the scheme of an address
        if is_top or not ("=" in name or name == _ICEBERG_DATA_FOLDER):
            return folders
        folders.append(folder)
