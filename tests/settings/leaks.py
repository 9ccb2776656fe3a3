"""Searching a warehouse and some outputs for the values that a `Shop` plants in its sensitive columns."""

import re
import subprocess
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from drift_lib.packing import unpack

MARK = "hushed"
INCOMES = (7_310_000, 7_320_000)
# A marked category, or an income in any of the ways that a number is written. Digits in a hash are no number.
_VALUE = re.compile(rf"(?i){MARK}|(?<![\w.])7(,?31\d,?\d\d\d(?!\w)|\.31\d*(e\+0?6|M))")
# The manual says that a reference keeps the edges of its bins. It has those of the monitor file among its settings too.
_DECLARED_EDGES = re.compile(r'"bins":\{"income":\[[\d.,]+\]\}')
# The addresses and the phone, card and account numbers that tests make up.
_PERSONAL = re.compile(
    r"(@|%40)example|ACC319268|(?<![\w.])(1?202\W?555|4111\W?1111|319268\d\d\b|2\.02555\d*e|4\.11111\d*e)"
)
_CONTEXT = 60  # characters on each side, for the failure's message


def leaks(texts, values=_VALUE):
    """The first value in each of some named texts, with what surrounds it."""
    matches = {name: values.search(text) for name, text in texts.items()}
    return {
        name: match.string[max(match.start() - _CONTEXT, 0) : match.end() + _CONTEXT]
        for name, match in matches.items()
        if match
    }


def personal_values(texts):
    return leaks(texts, _PERSONAL)


def stored(address):
    """As texts: the bytes of a SQLite warehouse and of its log, and each column of each table, decompressed."""
    url = sa.make_url(address)
    texts = {}
    if url.get_backend_name() == "sqlite":
        path = Path(url.database)
        # Before any connection, since closing one may empty the log.
        files = [file for file in (path, path.with_name(f"{path.name}-wal")) if file.exists()]
        texts |= {file.name: _read_elsewhere(file).decode("latin-1") for file in files}
    engine = sa.create_engine(url)
    with engine.connect() as connection:
        for table in sa.inspect(connection).get_table_names():
            result = connection.exec_driver_sql(f"SELECT * FROM {table}")
            for name, cells in zip(result.keys(), zip(*result.all(), strict=True), strict=False):
                texts[f"{table}.{name}"] = "\n".join(map(_text, cells))
    engine.dispose()
    return texts


def _read_elsewhere(file):
    """In another process, since closing a file drops every lock that SQLite holds on it in this one."""
    return subprocess.run(["cat", file], capture_output=True, check=True).stdout


def _text(cell):
    if not isinstance(cell, bytes):
        return str(cell)
    incomes = [str(number) for number in _incomes(unpack(cell))]
    contents = zlib.decompress(cell[1:]).decode("latin-1")
    return " ".join([_DECLARED_EDGES.sub("", contents), *incomes])


def _incomes(item):
    """Those in a record's arrays, other than the edges of bins."""
    if isinstance(item, np.ndarray):
        yield from item[(item >= INCOMES[0]) & (item < INCOMES[1])]
    elif is_dataclass(item):
        yield from _incomes([getattr(item, field.name) for field in fields(item) if field.name != "edges"])
    elif isinstance(item, dict | list | tuple):
        for member in item.values() if isinstance(item, dict) else item:
            yield from _incomes(member)
