"""Listing the data files at a path, on disk or in an object store."""

import glob
import os
import re
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

from drift_lib.errors import DriftError, UserError
from drift_lib.sources.formats import FORMATS, LIKELY_FORMATS, is_hidden, suffixes
from drift_lib.sources.store_errors import looking_up
from drift_lib.sources.stored_file import File

_WILDCARD = re.compile(r"[*?\[]")
_URI_OPTIONS = re.compile(r"\?\w+=[^/]*")  # such as ?region=eu-west-1, in which the ? is no wildcard


class Location(NamedTuple):
    system: fs.FileSystem
    path: str  # within that file system


class GlobPath(NamedTuple):
    root: str  # the folders before the first wildcard
    pattern: str  # the rest, which is empty if there is no wildcard


def locate(address: str) -> Location:
    """Find the file system of a path or URI."""
    if "://" not in address:
        absolute = os.path.abspath(os.path.expanduser(address))
        return Location(fs.LocalFileSystem(), PurePath(absolute).as_posix())
    scheme, _, path = address.partition("://")
    query = ""
    if _URI_OPTIONS.search(path):
        path, _, options = path.rpartition("?")
        query = f"?{options}"
    root, pattern = split_pattern(path)
    # Arrow's message is left out of ours, since it repeats the address, and with it any key that it holds.
    try:
        system, root = fs.FileSystem.from_uri(f"{scheme}://{root.replace(' ', '%20')}{query}")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise UserError(
            f"The {scheme}:// address cannot be opened. Check its spelling; a database goes in `url`, not in `path`."
        ) from None
    except (OSError, pa.ArrowException):  # opening may take a request, such as the one for a bucket's region
        raise DriftError(
            f"The {scheme}:// address cannot be opened now. If this lasts, check its spelling, region and credentials."
        ) from None
    return Location(system, f"{root.rstrip('/')}/{pattern}".rstrip("/"))


def list_files(address: str, declared_format: str | None) -> list[File]:
    """List the data files at a path, in the order of their names. `declared_format` is the user's `format`, if any."""
    system, path = locate(address)
    with looking_up(path):
        root, infos = _find_files(system, path)
    if not infos:
        raise UserError(f"There is no data file at {path}. Check the path.")

    formats = _formats_to_read({suffixes(info.path).extension for info in infos}, declared_format)
    files = []
    for info in sorted(infos, key=lambda info: info.path):
        if file_format := formats.get(suffixes(info.path).extension):
            files.append(File(system, info.path, info.size, info.mtime_ns, file_format, _relative(info.path, root)))
    if not files:
        raise UserError(
            f"{infos[0].path} is not named as a Parquet, CSV, TSV or JSON Lines file. Save it as one of those, "
            "or name its `format` under `source`."
        )
    return files


def split_pattern(path: str) -> GlobPath:
    wildcard = _WILDCARD.search(path)
    last_fixed_slash = path.rfind("/", 0, wildcard.start()) if wildcard else -1
    if last_fixed_slash < 0:
        return GlobPath(path, "")
    return GlobPath(path[:last_fixed_slash], path[last_fixed_slash + 1 :])


def _formats_to_read(extensions: set[str], declared_format: str | None) -> dict[str, str]:
    """Given the extensions that a folder holds, return the format of each one whose files are to be read."""
    if declared_format:
        fitting = {extension for extension in extensions if FORMATS.get(extension) == declared_format}
        return dict.fromkeys(fitting or extensions, declared_format)
    return FORMATS if extensions & FORMATS.keys() else LIKELY_FORMATS


class _Listing(NamedTuple):
    root: str
    files: list[fs.FileInfo]


def _find_files(system: fs.FileSystem, path: str) -> _Listing:
    info = system.get_file_info(path)
    if info.type == fs.FileType.File:
        folder = path.rpartition("/")[0]
        return _Listing(folder, [info])

    root, pattern = GlobPath(path, "") if info.type == fs.FileType.Directory else split_pattern(path)
    if pattern and system.type_name == "local":
        root, pattern = _extend_root(root, pattern)
        entries = _list_local_candidates(system, root, pattern)
    else:
        entries = system.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True))
    _refuse_table_formats(entries, root)
    return _Listing(root, [entry for entry in entries if _is_wanted(entry, root, pattern)])


def _extend_root(root: str, pattern: str) -> GlobPath:
    """Move folders that exist from the pattern to the root, so that a folder named "data [old]" is no pattern."""
    while "/" in pattern:
        folder, _, rest = pattern.partition("/")
        if not os.path.isdir(f"{root}/{folder}"):
            break
        root = f"{root}/{folder}"
        pattern = rest
    return GlobPath(root, pattern)


def _list_local_candidates(system: fs.FileSystem, root: str, pattern: str) -> list[fs.FileInfo]:
    """List only what is under the first step of the pattern, since the root may be as large as a home folder."""
    first_step = pattern.partition("/")[0].replace("**", "*")
    entries = system.get_file_info(glob.glob(f"{glob.escape(root)}/{first_step}"))
    folders = [entry.path for entry in entries if entry.type == fs.FileType.Directory]
    for folder in folders:
        entries += system.get_file_info(fs.FileSelector(folder, recursive=True))
    return list(entries)


def _refuse_table_formats(entries: list[fs.FileInfo], root: str) -> None:
    if any("/_delta_log/" in entry.path or entry.path.endswith(".metadata.json") for entry in entries):
        raise UserError(
            f"{root} holds a Delta or Iceberg table, whose files include rows that were deleted. "
            "Read it through a database, with `url` and `table`."
        )


def _is_wanted(entry: fs.FileInfo, root: str, pattern: str) -> bool:
    relative_path = _relative(entry.path, root)
    if entry.type != fs.FileType.File or is_hidden(relative_path):
        return False
    return not pattern or _matches(relative_path.split("/"), pattern.split("/"))


def _matches(names: list[str], steps: list[str]) -> bool:
    """Tell whether the steps of a pattern match a file, or a folder that holds it. `glob` cannot search a store."""
    if not steps:
        return True
    if not names:
        return False
    if steps[0] == "**":
        return _matches(names, steps[1:]) or _matches(names[1:], steps)
    return fnmatchcase(names[0], steps[0]) and _matches(names[1:], steps[1:])


def _relative(path: str, root: str) -> str:
    return path[len(root) :].lstrip("/")
