"""Listing the data files at a path, on disk or in an object store."""

import glob
import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

from drift_lib.errors import DriftError, UserError
from drift_lib.sources.formats import FORMAT_NAMES, FORMATS, FORMATS_BY_RANK, UNKNOWN_FORMAT, is_hidden, suffixes
from drift_lib.sources.store_errors import looking_up
from drift_lib.sources.stored_file import File
from drift_lib.sources.table_formats import (
    HUDI_PARTITION_MARK,
    LOG_FILES,
    READABLE_FORMATS,
    folders_above,
    tables_among,
)

_WILDCARD = re.compile(r"[*?\[]")
_ICEBERG_METADATA = ".metadata.json"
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
    """List the files at a path, in the order of their names. `declared_format` is the user's `format`, if any."""
    system, path = locate(address)
    with looking_up(path):
        root, infos = _find_files(system, path)
    if not infos:
        raise UserError(f"There is no data file at {path}. Check the path.")

    data_extensions = _data_extensions({suffixes(info.path).extension for info in infos}, declared_format)
    if not data_extensions:
        raise UserError(
            f"{infos[0].path} is not named as a {FORMAT_NAMES} file. Save it as one of those, "
            "or name its `format` under `source`."
        )
    files = []
    for info in sorted(infos, key=lambda info: info.path):
        extension = suffixes(info.path).extension
        file_format = declared_format or FORMATS.get(extension, UNKNOWN_FORMAT)
        relative_path = _relative(info.path, root)
        is_side_file = extension not in data_extensions
        files.append(File(system, info.path, info.size, info.mtime_ns, file_format, relative_path, is_side_file))
    return files


def table_format_at(address: str) -> str | None:
    """Tell whether an address is a Delta or Iceberg table's own folder, or one of the latter's metadata files."""
    system, path = locate(address)
    if path.endswith(_ICEBERG_METADATA):
        return "Iceberg"
    if _WILDCARD.search(path) or suffixes(path).extension in FORMATS.keys() - {""}:
        return None
    with looking_up(path):
        if system.get_file_info(path).type != fs.FileType.Directory:
            return None
        logs = [log for each in READABLE_FORMATS for log in _log_files(system, path, LOG_FILES[each])]
    return next((table.format for table in tables_among(logs) if table.folder == path), None)


def iceberg_metadata(address: str) -> str:
    """The address of a table's current metadata file. Without a catalog or a hint, it is that of the highest number."""
    system, path = locate(address)
    whole = path if system.type_name == "local" else address.rstrip("/")
    if path.endswith(_ICEBERG_METADATA):
        return whole
    with looking_up(path):
        names = [entry.base_name for entry in system.get_file_info(fs.FileSelector(f"{path}/metadata"))]
    if "version-hint.text" in names:
        return whole
    numbers = {name: int(found[1]) for name in names if (found := re.match(r"v?(\d+).*\.metadata\.json$", name))}
    latest = [name for name, number in numbers.items() if number == max(numbers.values())]
    if len(latest) != 1:
        raise UserError(f"Only its catalog can tell the current version of {path}. Give `catalog` and `table`.")
    return f"{whole}/metadata/{latest[0]}"


def split_pattern(path: str) -> GlobPath:
    wildcard = _WILDCARD.search(path)
    last_fixed_slash = path.rfind("/", 0, wildcard.start()) if wildcard else -1
    if last_fixed_slash < 0:
        return GlobPath(path, "")
    return GlobPath(path[:last_fixed_slash], path[last_fixed_slash + 1 :])


def _data_extensions(extensions: set[str], declared_format: str | None) -> set[str]:
    """Given the extensions that a folder holds, return those whose files are data beyond doubt."""
    if declared_format:
        fitting = {extension for extension in extensions if FORMATS.get(extension) == declared_format}
        return _data_extensions(fitting, None) or extensions
    for formats in FORMATS_BY_RANK:
        if found := extensions & formats.keys():
            return found
    return set()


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
        entries += system.get_file_info(glob.glob(f"{glob.escape(root)}/{HUDI_PARTITION_MARK}*"))
        unlisted_folders = [root, *folders_above(root)]
    else:
        entries = system.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True))
        unlisted_folders = folders_above(root)
    wanted = [entry for entry in entries if _is_wanted(entry, root, pattern)]
    _refuse_tables([entry.path for entry in entries] + _table_logs(system, unlisted_folders), wanted)
    return _Listing(root, wanted)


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


def _refuse_tables(paths: list[str], wanted: list[fs.FileInfo]) -> None:
    """Refuse a table whose log is among the paths, unless only files from outside its folder are wanted."""
    for table in tables_among(paths):
        if not wanted or any(file.path.startswith(f"{table.folder}/") for file in wanted):
            is_readable = table.format in READABLE_FORMATS
            cure = (
                "Give the table's own folder." if is_readable else "Read it through a database, with `url` and `table`."
            )
            raise UserError(f"{table.problem} {cure}")


def _table_logs(system: fs.FileSystem, folders: list[str]) -> list[str]:
    """List the places in these folders at which a table would keep its log."""
    paths = []
    for folder in folders:
        for log_files in LOG_FILES.values():
            with suppress(OSError):  # the right to read may end at the source's own folder
                paths += _log_files(system, folder, log_files)
    return paths


def _log_files(system: fs.FileSystem, folder: str, pattern: str) -> list[str]:
    log_folder = f"{folder}/{pattern.partition('/')[0]}"
    if system.get_file_info(log_folder).type != fs.FileType.Directory:
        return []
    return [entry.path for entry in system.get_file_info(fs.FileSelector(log_folder))]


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
