"""The encoding of a text file."""

import codecs

from drift_lib.errors import UserError
from drift_lib.sources.stored_file import File

_BLOCK_BYTES = 1 << 20


def encoding_of(file: File, first_bytes: bytes, declared: str) -> str:
    """Return the user's `encoding`, unless the file proves another. It serves files that need not be alike."""
    if first_bytes.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):  # the first begins as UTF-16's does
        return "utf-32"
    if first_bytes.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if codecs.lookup(declared).name == "utf-8" or _is_utf8_beyond_ascii(file):
        return "utf-8"
    return declared


def wrong_encoding(path: str, encoding: str) -> UserError:
    return UserError(
        f"{path} is not {encoding} text. Save it as UTF-8, or give its `encoding` under `source`, "
        "such as cp1252 or utf-16."
    )


def _is_utf8_beyond_ascii(file: File) -> bool:
    """Accents in another encoding are hardly ever valid UTF-8, whereas cp1252 reads UTF-8's as other letters."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    is_ascii = True
    with file.open() as stream:
        try:
            while block := stream.read(_BLOCK_BYTES):
                is_ascii &= decoder.decode(block).isascii()
            decoder.decode(b"", final=True)
        except UnicodeError:
            return False
    return not is_ascii
