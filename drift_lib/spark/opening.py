"""A table, a query or a path as a Spark data frame."""

import re
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources.listing import FORMATS, LIKELY_FORMATS, extensions, split_pattern
from drift_lib.sources.partitions import partition_values
from drift_lib.spark.session import session

Folder = dict[str, str | None]


class Opened(NamedTuple):
    frame: Any
    folders: list[Folder]  # the values of each partition, where they are known
    typed: bool = True
    files: int = 0


def opened(config: SourceConfig) -> Opened:
    if config.url or config.connection:
        raise UserError(
            "`engine: spark` reads `source` from a path or from Spark's catalog. Remove `url` and `connection`, or use"
            " `engine: local` for a database."
        )
    spark = session()
    if config.query:
        # As a subquery, so that it cannot be a command, which Spark would run at once.
        return Opened(spark.sql(f"SELECT * FROM (\n{config.query.strip().rstrip(';')}\n)"), [])
    return _table(spark, config.table) if config.table else _path(spark, config)


def _table(spark: Any, name: str) -> Opened:
    spark.catalog.refreshTable(name)  # a session remembers which files a table had
    frame = spark.table(name)
    keys = [column.name for column in spark.catalog.listColumns(name) if column.isPartition]
    folders = _folders(frame.inputFiles()) if keys else []
    if not all(key in folder for folder in folders for key in keys):
        return Opened(frame, [])
    return Opened(frame, [{key: folder[key] for key in keys} for folder in folders])


def _path(spark: Any, config: SourceConfig) -> Opened:
    from pyspark.sql.types import StringType, StructField, StructType

    path = str(config.path).rstrip("/")
    root, pattern = split_pattern(path)
    files = _files(spark, path, root)
    kind = config.format or _format(files)
    options = _options(config, kind)
    above = partition_values(f"{root}/")
    folders = [{key: value for key, value in each.items() if key not in above} for each in _folders(files)]
    if len({tuple(each) for each in folders}) > 1:  # Spark would pass over some of the files
        raise UserError(f"The files in {path} are not all under the same key=value folders. Narrow the path.")
    options |= {"recursiveFileLookup": not folders[0]} | ({"basePath": root} if pattern and folders[0] else {})

    def reader() -> Any:
        return spark.read.format({"tsv": "csv", "jsonl": "json"}.get(kind, kind)).options(**options)

    # A folder's value stays text, as it does on one machine: Spark would make a number of zip=01234.
    fields = [
        StructField(field.name, StringType()) if field.name in folders[0] else field
        for field in reader().load(path).schema
    ]
    return Opened(reader().schema(StructType(fields)).load(path), folders, kind not in ("csv", "tsv"), len(files))


def _files(spark: Any, path: str, root: str) -> list[str]:
    from pyspark.errors import AnalysisException

    def listed(where: str) -> list[str]:
        # Twice, since Spark takes a lone path for a stream's output, and logs a stack trace if it is a pattern.
        found = spark.read.format("binaryFile").option("recursiveFileLookup", True).load([where, where])
        return sorted(set(found.inputFiles()))

    files, log = listed(path), []
    with suppress(AnalysisException):  # there is no such folder
        log = listed(f"{root}/_delta_log/*.json")
    if log or any(file.endswith(".metadata.json") for file in files):
        raise UserError(f"{root} holds a Delta or Iceberg table, whose files include deleted rows. Name it in `table`.")
    if not files:
        raise UserError(f"There is no data file at {path}. Check the path.")
    return files


def _folders(files: list[str]) -> list[Folder]:
    return [partition_values(unquote(folder)) for folder in sorted({re.sub(r"[^/]*$", "", file) for file in files})]


def _format(files: list[str]) -> str:
    kinds = {(FORMATS | LIKELY_FORMATS).get(extensions(file)[0]): file for file in files}
    if len(kinds) > 1 or None in kinds:
        names = " and ".join(PurePath(file).name for file in kinds.values())
        raise UserError(
            f"Spark reads files of one format, Parquet, CSV, TSV or JSON Lines, and found {names}. Narrow the path"
            " with a pattern, or name the `format`."
        )
    return str(next(iter(kinds)))


def _options(config: SourceConfig, kind: str) -> dict[str, Any]:
    """Where Spark would by default drop or misplace cells, it is told to fail."""
    if config.decimal == "," or config.skip_rows:
        raise UserError(
            "Spark cannot apply `decimal` or `skip_rows`. Save the data as Parquet, or use `engine: local`."
        )
    if kind in ("parquet", "jsonl"):
        return {"mergeSchema": True} if kind == "parquet" else {"mode": "FAILFAST"}
    return {
        "mode": "FAILFAST",
        "header": True,
        "enforceSchema": False,
        "multiLine": True,
        "escape": '"',
        "sep": config.delimiter or ("\t" if kind == "tsv" else ","),
        "encoding": config.encoding,
    }
