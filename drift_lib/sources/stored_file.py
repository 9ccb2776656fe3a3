"""Opening one data file, on disk or in an object store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader, RawIOBase
from typing import Any

import pyarrow as pa
from pyarrow import fs

from drift_lib.errors import DriftError, UserError
from drift_lib.sources.formats import is_hidden, suffixes
from drift_lib.sources.store_errors import looking_up, outage, reason

_CODEC_MODULES = ("_lzma", "zipfile", "zlib")  # their errors share no base class
_PYTHON_COMPRESSIONS = ("xz", "zip")  # Arrow has a codec for each of the others
_BLOCK_BYTES = 8 << 20  # large, since each block is one request to a store


@dataclass(frozen=True)
class File:
    system: fs.FileSystem = field(compare=False)
    path: str
    size: int
    modified: int | None  # in nanoseconds since 1970
    format: str
    relative_path: str  # below the source's folder
    is_side_file: bool = False  # its extension is not that of the folder's data, so it may be a part or mere notes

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
        """Turn a failure to read into an error that names this file. It is a `UserError` if the file is at fault."""
        try:
            yield
        except UserError:
            self._require_unchanged()
            raise
        except PermissionError:
            raise UserError(f"{self.path} may not be read by this user. Change its permissions.") from None
        except Exception as error:
            is_codec_error = type(error).__module__ in _CODEC_MODULES
            if not is_codec_error and not isinstance(error, pa.ArrowException | OSError | EOFError):
                raise
            if is_codec_error and isinstance(error.__context__, OSError):
                # `zipfile` reports any failure to read the archive's directory as "not a zip file".
                raise self._explain(error.__context__) from None
            raise self._explain(error) from None

    def _explain(self, error: BaseException) -> DriftError:
        if not self._is_damage(error):
            return outage(self.path, error)
        self._require_unchanged()
        return UserError(
            f"{self.path} is cut short, damaged or not {self.format} ({reason(error)}). Export it again, "
            "or name its `format` under `source`."
        )

    def _is_damage(self, error: BaseException) -> bool:
        """Tell whether an error is about bytes that arrived, and not about getting them."""
        if isinstance(error, MemoryError | pa.ArrowCancelled):
            return False
        if not isinstance(error, OSError):
            return True
        if error.errno:  # it comes from the operating system or from the store
            return False
        # Arrow gives a bare OSError both for bytes that it cannot decode and for a request that failed.
        return self.system.type_name == "local" or self._has_damaged_compression()

    def _has_damaged_compression(self) -> bool:
        """Decompress the file again, in a way that keeps the store's errors apart from the codec's."""
        compression = suffixes(self.path).compression
        if not compression or compression in _PYTHON_COMPRESSIONS:
            return False
        with looking_up(self.path):
            stored = self.system.open_input_file(self.path)
        download = BufferedReader(_Download(stored, self.path), _BLOCK_BYTES)
        try:
            with stored, pa.CompressedInputStream(download, compression) as stream:
                while stream.read(_BLOCK_BYTES):
                    pass
        except OSError:
            return True
        return False

    def _require_unchanged(self) -> None:
        """A file that is still being written looks damaged, and will be whole soon."""
        with looking_up(self.path):
            info = self.system.get_file_info(self.path)
        if info.size != self.size:
            raise DriftError(f"{self.path} changed while it was being read. Try again.") from None


class _Download(RawIOBase):
    """A stored file whose failures are our own errors, which pass through Arrow as they are."""

    def __init__(self, stored: pa.NativeFile, path: str) -> None:
        self.stored = stored
        self.path = path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with looking_up(self.path):
            return int(self.stored.readinto(buffer))
