"""The files that a path stands for, on disk or in an object store."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

import pyarrow as pa
from pyarrow import fs

from drift_lib.errors import DriftError, UserError

_WILDCARD = re.compile(r"[*?\[]")
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}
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
LIKELY_FORMATS = {".txt": "csv", ".dat": "csv", ".json": "jsonl", "": "parquet"}  # unless they lie beside the above


@dataclass(frozen=True)
class File:
    system: Any = field(compare=False)
    path: str
    size: int
    modified: int | None
    format: str
    inside: str  # its path below the source's folder

    def open(self) -> Any:
        """The file's bytes, unpacked."""
        compression = extensions(self.path)[1]
        if compression == "xz":
            import lzma

            return lzma.open(self.system.open_input_file(self.path))
        if compression == "zip":
            from zipfile import ZipFile

            archive = ZipFile(self.system.open_input_file(self.path))
            members = [name for name in archive.namelist() if not name.endswith("/") and not _hidden(name)]
            if len(members) != 1:
                raise UserError(f"{self.path} holds {len(members)} files. Unpack it, and give the folder.")
            return archive.open(members[0])
        return self.system.open_input_stream(self.path, compression=compression)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name this file in whatever goes wrong."""
        try:
            yield
        except (DriftError, MemoryError):
            raise
        except PermissionError:
            raise UserError(f"{self.path} may not be read by this user. Change its permissions.") from None
        except Exception as error:
            # Each codec has errors of its own, and they share no base class.
            codec = type(error).__module__ in ("_lzma", "zipfile", "zlib")
            if not codec and not isinstance(error, pa.ArrowException | OSError | EOFError):
                raise
            reason = str(error).partition("\n")[0][:200].rstrip(". ")
            raise UserError(
                f"{self.path} is cut short, damaged or not {self.format} ({reason}). Export it again, "
                "or name its `format` under `source`."
            ) from None


def locate(address: str) -> tuple[Any, str]:
    """The file system of a path or URI, and the path within it."""
    if "://" not in address:
        return fs.LocalFileSystem(), PurePath(os.path.abspath(os.path.expanduser(address))).as_posix()
    scheme, _, rest = address.partition("://")
    place, mark, options = rest.rpartition("?") if re.search(r"\?\w+=[^/]*", rest) else (rest, "", "")
    fixed, pattern = split_pattern(place)
    try:
        system, root = fs.FileSystem.from_uri(f"{scheme}://{fixed.replace(' ', '%20')}{mark}{options}")
    except (pa.ArrowException, OSError):
        # Arrow's message repeats the address, and with it any key that it holds.
        raise UserError(
            f"The {scheme}:// address cannot be opened. Check its spelling, region and credentials; "
            "a database goes in `url`, not in `path`."
        ) from None
    return system, f"{root.rstrip('/')}/{pattern}".rstrip("/")


def list_files(address: str, declared: str | None) -> list[File]:
    """The data files at a path, in the order of their names. `declared` is the `format` that the user gave."""
    system, path = locate(address)
    try:
        root, found = _find(system, path)
    except OSError as error:
        raise UserError(f"{path} cannot be listed: {str(error)[:300].rstrip('. ')}.") from None
    formats = {info.path: extensions(info.path)[0] for info in found}
    known = FORMATS if any(extension in FORMATS for extension in formats.values()) else LIKELY_FORMATS
    if declared and len(found) > 1:
        own = {extension for extension, name in FORMATS.items() if name == declared} & set(formats.values())
        found = [info for info in found if formats[info.path] in own or not own]
    files = [
        File(system, info.path, info.size, info.mtime_ns, name, info.path[len(root) :].lstrip("/"))
        for info in sorted(found, key=lambda info: info.path)
        if (name := declared or known.get(formats[info.path]))
    ]
    if found and not files:
        raise UserError(
            f"{found[0].path} is not named as a Parquet, CSV, TSV or JSON Lines file. Save it as one of those, "
            "or name its `format` under `source`."
        )
    if not files:
        raise UserError(f"There is no data file at {path}. Check the path.")
    return files


def _find(system: Any, path: str) -> tuple[str, list[Any]]:
    info = system.get_file_info(path)
    if info.type == fs.FileType.File:
        return path.rpartition("/")[0], [info]
    root, pattern = (path, "") if info.type == fs.FileType.Directory else split_pattern(path)
    if pattern and system.type_name == "local":
        # The folders that exist are no pattern, whatever brackets their names have.
        while "/" in pattern and os.path.isdir(f"{root}/{pattern.partition('/')[0]}"):
            folder, _, pattern = pattern.partition("/")
            root = f"{root}/{folder}"
        tops = glob.glob(f"{glob.escape(root)}/{pattern.partition('/')[0].replace('**', '*')}")
        infos = system.get_file_info(tops)
        for folder in [info.path for info in infos if info.type == fs.FileType.Directory]:
            infos += system.get_file_info(fs.FileSelector(folder, recursive=True))
    else:
        infos = system.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True))
    if any("/_delta_log/" in info.path or info.path.endswith(".metadata.json") for info in infos):
        raise UserError(
            f"{root} holds a Delta or Iceberg table, whose files include rows that were deleted. "
            "Read it through a database, with `url` and `table`."
        )
    steps = pattern.split("/") if pattern else []
    inside = ((info, info.path[len(root) :].lstrip("/")) for info in infos if info.type == fs.FileType.File)
    return root, [info for info, name in inside if not _hidden(name) and _matches(name.split("/"), steps)]


def split_pattern(path: str) -> tuple[str, str]:
    """A path's fixed folders, and the pattern below them."""
    wildcard = _WILDCARD.search(path)
    if not wildcard:
        return path, ""
    cut = path.rfind("/", 0, wildcard.start())
    return (path[:cut], path[cut + 1 :]) if cut >= 0 else (path, "")


def _matches(names: list[str], steps: list[str]) -> bool:
    """Whether a pattern matches a file, or a folder that holds it."""
    if not steps or not names:
        return not steps
    if steps[0] == "**":
        return _matches(names, steps[1:]) or _matches(names[1:], steps)
    return fnmatchcase(names[0], steps[0]) and _matches(names[1:], steps[1:])


def _hidden(path: str) -> bool:
    """Such as _SUCCESS, .part-0.crc, and whatever is still under _temporary."""
    return any(name.startswith(".") or (name.startswith("_") and "=" not in name) for name in path.split("/"))


def extensions(path: str) -> tuple[str, str | None]:
    name = PurePath(path.lower())
    compression = _COMPRESSIONS.get(name.suffix)
    return (PurePath(name.stem).suffix or ".csv" if compression else name.suffix), compression
