"""What a file's name says about its format and compression."""

from pathlib import PurePath
from typing import NamedTuple

FORMATS = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
# Beside files with the extensions above, files with these are more likely notes or metadata than data.
LIKELY_FORMATS = {".txt": "csv", ".dat": "csv", ".json": "jsonl", "": "parquet"}

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}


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


def is_hidden(path: str) -> bool:
    """Recognise the files that writers leave beside the data, such as _SUCCESS, .part-0.crc and _temporary/a.csv."""
    return any(name.startswith(".") or (name.startswith("_") and "=" not in name) for name in path.split("/"))
