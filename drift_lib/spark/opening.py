"""Opening a table, a query or a path as a Spark data frame."""

import re
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources.formats import FORMATS, suffixes
from drift_lib.sources.listing import split_pattern
from drift_lib.sources.partitions import partition_values
from drift_lib.sources.table_formats import LOG_FILES, folders_above, tables_among
from drift_lib.spark.csv_cells import CsvCells
from drift_lib.spark.session import session, unless_serverless

FolderValues = dict[str, str | None]  # the keys and values in the path of one key=value folder

_SPARK_FORMATS = {"parquet": "parquet", "csv": "csv", "tsv": "csv", "json": "json", "jsonl": "json"}


class SparkInput(NamedTuple):
    frame: Any
    folders: list[FolderValues]  # empty if they are not known
    csv_cells: CsvCells | None = None  # only for CSV, in which every value is stored as text
    file_count: int = 0  # 0 for a table or a query


def open_in_spark(config: SourceConfig) -> SparkInput:
    if config.url or config.connection or config.catalog:
        raise UserError(
            "`engine: spark` reads `source` from a path or from Spark's catalog. Remove `url`, `connection` or"
            " `catalog`, or use `engine: local`."
        )
    spark = session()
    if config.query:
        query = config.query.strip().rstrip(";")
        # As a subquery it cannot be a command, which Spark would run at once.
        return SparkInput(spark.sql(f"SELECT * FROM (\n{query}\n)"), [])
    return _open_table(spark, config.table) if config.table else _open_path(spark, config)


def _open_table(spark: Any, name: str) -> SparkInput:
    with unless_serverless():
        spark.catalog.refreshTable(name)  # a session remembers which files a table had
    frame = spark.table(name)
    keys = [column.name for column in spark.catalog.listColumns(name) if column.isPartition]
    folders = _folder_values(frame.inputFiles()) if keys else []
    paths_show_partitions = all(key in folder for folder in folders for key in keys)
    if not paths_show_partitions:
        return SparkInput(frame, [])
    return SparkInput(frame, [{key: folder[key] for key in keys} for folder in folders])


def _open_path(spark: Any, config: SourceConfig) -> SparkInput:
    from pyspark.sql.types import StringType, StructField, StructType

    path = str(config.path).rstrip("/")
    root, pattern = split_pattern(path)
    files = _list_files(spark, path, root)
    file_format = config.format or _common_format(files)
    options = _reader_options(config, file_format)
    folders = _folders_below(root, files)
    if len({tuple(folder) for folder in folders}) > 1:  # Spark would skip some of the files
        raise UserError(f"The files in {path} are not all under the same key=value folders. Narrow the path.")
    partition_keys = folders[0].keys()
    options["recursiveFileLookup"] = not partition_keys  # with this option, Spark ignores key=value folders
    if pattern and partition_keys:
        options["basePath"] = root

    def reader() -> Any:
        return spark.read.format(_SPARK_FORMATS[file_format]).options(**options)

    # A folder's value stays text, as it does on one machine: Spark would make a number of zip=01234.
    fields = [
        StructField(field.name, StringType()) if field.name in partition_keys else field
        for field in reader().load(path).schema
    ]
    if _SPARK_FORMATS[file_format] == "json":
        _refuse_table_in_one_object(path, [field for field in fields if field.name not in partition_keys])
    frame = reader().schema(StructType(fields)).load(path)
    csv_cells = CsvCells(config, options["sep"]) if _SPARK_FORMATS[file_format] == "csv" else None
    return SparkInput(frame, folders, csv_cells, file_count=len(files))


def _refuse_table_in_one_object(path: str, fields: list[Any]) -> None:
    """Spark takes what pandas' `to_json()` writes by default for one row, with a struct for each column."""
    if fields and all(field.dataType.typeName() in ("struct", "array") for field in fields):
        raise UserError(f"{path} holds a table in one JSON object. Export it with one object to a line.")


def _list_files(spark: Any, path: str, root: str) -> list[str]:
    from pyspark.errors import AnalysisException

    def files_at(pattern: str) -> list[str]:
        # The path is given twice: Spark takes a lone one for a stream's output, and logs a stack trace for a pattern.
        frame = spark.read.format("binaryFile").option("recursiveFileLookup", True).load([pattern, pattern])
        return sorted(set(frame.inputFiles()))

    files = files_at(path)
    logs = []
    for folder in _possible_tables(root, files):
        for log_files in LOG_FILES.values():
            # Mostly there is no such folder. Above the root, there may also be no right to look, or no file system.
            with suppress(AnalysisException if folder.startswith(root) else Exception):
                logs += files_at(f"{folder}/{log_files}")
    for table in tables_among([*logs, *files]):
        if not files or any(file.startswith(f"{table.folder}/") for file in files):
            raise UserError(f"{table.problem} Name it in `table`.")
    if not files:
        raise UserError(f"There is no data file at {path}. Check the path.")
    return files


def _possible_tables(root: str, files: list[str]) -> list[str]:
    """Return patterns for the folders that may hold a table's log, which Spark's listing hides."""
    root_name = f"/{PurePath(root).name}/"
    # Spark lists files as URIs, which may spell the root in another way. A depth that is too great does no harm.
    below_root = {unquote(file).split(root_name, 1)[-1] for file in files}
    depth = max((path.partition("=")[0].count("/") for path in below_root), default=0)
    return [*folders_above(root), *(root + "/*" * level for level in range(depth + 1))]


def _folder_values(files: list[str]) -> list[FolderValues]:
    folders = {re.sub(r"[^/]*$", "", file) for file in files}
    return [partition_values(unquote(folder)) for folder in sorted(folders)]  # Spark lists files as URIs


def _folders_below(root: str, files: list[str]) -> list[FolderValues]:
    """Return the values of the files' folders, without those that are part of the root's own path."""
    in_root = partition_values(f"{root}/")
    return [{key: value for key, value in folder.items() if key not in in_root} for folder in _folder_values(files)]


def _common_format(files: list[str]) -> str:
    formats = {file: FORMATS.get(suffixes(file).extension) for file in files}
    example_by_format = {"jsonl" if each == "json" else each: file for file, each in formats.items()}
    if len(example_by_format) > 1 or None in example_by_format:
        names = " and ".join(PurePath(file).name for file in example_by_format.values())
        raise UserError(
            f"Spark reads files of one format, Parquet, CSV, TSV or JSON Lines, and found {names}. Narrow the path"
            " with a pattern, or name the `format`."
        )
    return str(next(iter(example_by_format)))


def _reader_options(config: SourceConfig, file_format: str) -> dict[str, Any]:
    """Choose options with which Spark fails where by default it would drop or misplace cells."""
    cure = "Save the data as Parquet, or use `engine: local`."
    if file_format not in _SPARK_FORMATS:
        raise UserError(f"`engine: spark` does not read {file_format} files. {cure}")
    if config.skip_rows or config.column_names:
        raise UserError(f"Spark cannot apply `skip_rows` or `column_names`. {cure}")
    if file_format == "parquet":
        return {"mergeSchema": True}
    if _SPARK_FORMATS[file_format] == "json":
        return {"mode": "FAILFAST"}
    return {
        "mode": "FAILFAST",
        "header": True,
        "enforceSchema": False,
        "multiLine": True,
        "escape": '"',
        "sep": config.delimiter or ("\t" if file_format == "tsv" else ","),
        "encoding": config.encoding,
    }
