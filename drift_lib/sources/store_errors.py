"""Telling a mistake in a path from a disk or an object store that fails for now.

Arrow gives a bare `OSError` for all that S3 may answer, be it 403 or 503, so only an `errno` proves a mistake.
"""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from drift_lib.errors import DriftError, UserError

# Not ENOENT: a path that is not there is listed as empty, so ENOENT means that something went during the listing.
_WRONG_PATH_ERRNOS = (errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)
_URL_QUERY = re.compile(r"""\?\w+=[^\s'"]*""")  # in a URL that a store's message repeats, it may hold a token
_REASON_LENGTH = 300  # characters of a library's message that are repeated, so that ours stays readable


@contextmanager
def looking_up(path: str) -> Iterator[None]:
    """Turn a failure to learn what is at a path into one of our errors."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        is_wrong_path = isinstance(error, OSError) and error.errno in _WRONG_PATH_ERRNOS
        if is_wrong_path or isinstance(error, pa.ArrowInvalid):
            raise UserError(f"{path} cannot be read: {reason(error)}. Check the path and its permissions.") from None
        raise outage(path, error) from None


def outage(path: str, error: BaseException) -> DriftError:
    """Return the error for a failure that may pass by itself."""
    return DriftError(f"{path} cannot be read now: {reason(error)}.")


def reason(error: BaseException) -> str:
    """Return as much of a library's message as ours may repeat."""
    first_line = str(error).partition("\n")[0]
    return _URL_QUERY.sub("", first_line)[:_REASON_LENGTH].rstrip(". ") or type(error).__name__
