"""Opening one data file, on disk or in an object store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyarrow import fs

from drift_lib.errors import DriftError, UserError
from drift_lib.sources.formats import is_hidden, suffixes

_CODEC_MODULES = ("_lzma", "zipfile", "zlib")  # their errors share no base class
_REASON_LENGTH = 200  # characters of a library's message that are repeated, so that ours stays readable


@dataclass(frozen=True)
class File:
    system: fs.FileSystem = field(compare=False)
    path: str
    size: int
    modified: int | None  # in nanoseconds since 1970
    format: str
    relative_path: str  # below the source's folder

    def open(self) -> Any:
        """Return a stream of the file's bytes, decompressed. Arrow does that for every codec but xz and zip."""
        compression = suffixes(self.path).compression
        if compression == "xz":
            import lzma

            return lzma.open(self.system.open_input_file(self.path))
        if compression == "zip":
            from zipfile import ZipFile

            archive = ZipFile(self.system.open_input_file(self.path))
            members = [name for name in archive.namelist() if not name.endswith("/") and not is_hidden(name)]
            if len(members) != 1:
                raise UserError(f"{self.path} holds {len(members)} files. Unpack it, and give the folder.")
            return archive.open(members[0])
        return self.system.open_input_stream(self.path, compression=compression)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a failure to read into a `UserError` that names this file."""
        try:
            yield
        except (DriftError, MemoryError):
            raise
        except PermissionError:
            raise UserError(f"{self.path} may not be read by this user. Change its permissions.") from None
        except Exception as error:
            is_codec_error = type(error).__module__ in _CODEC_MODULES
            if not is_codec_error and not isinstance(error, pa.ArrowException | OSError | EOFError):
                raise
            first_line = str(error).partition("\n")[0]
            reason = first_line[:_REASON_LENGTH].rstrip(". ")
            raise UserError(
                f"{self.path} is cut short, damaged or not {self.format} ({reason}). Export it again, "
                "or name its `format` under `source`."
            ) from None
