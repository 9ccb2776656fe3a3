"""What a file's name says about its format and compression."""

from pathlib import PurePath
from typing import NamedTuple

_SURE_FORMATS = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
# Beside files with the extensions above, these may be a copy of the rows, or a workbook that describes the columns.
_OTHER_TABLE_FORMATS = {".feather": "feather", ".arrow": "feather", ".ipc": "feather", ".orc": "orc", ".xlsx": "xlsx"}
# Beside any of those above, these are often notes or metadata.
_NOTE_FORMATS = {".txt": "csv", ".dat": "csv", ".json": "json", "": "parquet"}

FORMATS_BY_RANK = (_SURE_FORMATS, _OTHER_TABLE_FORMATS, _NOTE_FORMATS)
FORMATS = _SURE_FORMATS | _OTHER_TABLE_FORMATS | _NOTE_FORMATS
FORMAT_NAMES = "Parquet, CSV, TSV, JSON, Excel (.xlsx), Feather or ORC"
UNSUPPORTED_EXTENSIONS = (".avro", ".ods", ".pickle", ".pkl", ".xls", ".xlsb", ".xlsm", ".xml")  # of files with rows
UNKNOWN_FORMAT = "unknown"

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}
_EXCEL_LOCK_PREFIX = "~$"  # of the file that stands beside a workbook while it is open


class FileSuffixes(NamedTuple):
    extension: str  # in lower case, and without that of the compression: ".csv" for DATA.CSV.GZ
    compression: str | None


def suffixes(path: str) -> FileSuffixes:
    name = PurePath(path.lower())
    compression = _COMPRESSIONS.get(name.suffix)
    if not compression:
        return FileSuffixes(name.suffix, None)
    inner_extension = PurePath(name.stem).suffix
    return FileSuffixes(inner_extension or ".csv", compression)  # a bare export.zip usually holds a CSV file


def without_suffixes(path: str) -> str:
    """Return rows/data for rows/data.csv.gz."""
    name = PurePath(path)
    if suffixes(path).compression:
        name = name.with_suffix("")
    return name.with_suffix("").as_posix()


def is_hidden(path: str) -> bool:
    """Recognise the files that writers leave beside the data, such as _SUCCESS, .part-0.crc and _temporary/a.csv."""
    return any(
        name.startswith((".", _EXCEL_LOCK_PREFIX)) or (name.startswith("_") and "=" not in name)
        for name in path.split("/")
    )
