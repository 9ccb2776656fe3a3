"""The Spark session, and what goes wrong in it as plain errors."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from drift_lib.errors import DriftError, UserError

_UNREADABLE = {
    "TIMESTAMP(NANOS": "timestamps in nanoseconds, which Spark cannot read. Write them in microseconds",
    "INVALID_PARAMETER_VALUE.CHARSET": "an `encoding` that Spark does not know. Save it as UTF-8",
}


def session() -> Any:
    """The one that is running, or else one made from Spark's own settings."""
    try:
        from pyspark.sql import SparkSession
        from pyspark.sql.utils import is_remote
    except ImportError:
        raise UserError(
            "`engine: spark` needs PySpark. Install it with `pip install 'drift-playbook[spark]'`."
        ) from None
    if running := SparkSession.getActiveSession():
        return running
    remote = is_remote() or "SPARK_REMOTE" in os.environ
    home = os.environ.get("JAVA_HOME")
    if not remote and not shutil.which("java", path=home and os.path.join(home, "bin")):
        raise UserError(
            "Spark needs Java 17 or later, and there is none. Install it or correct JAVA_HOME, or set SPARK_REMOTE to"
            " use Spark Connect."
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # the first python3 on the path may lack this package
    try:
        return SparkSession.builder.getOrCreate()
    except ImportError:
        raise UserError("Spark Connect needs its client. Install it with `pip install 'pyspark[connect]'`.") from None
    except Exception as error:  # its message may hold the address, and with it a token
        cure = "SPARK_REMOTE" if remote else "that Java is 17 or later, and Spark's settings"
        raise UserError(f"Spark did not start ({type(error).__name__}). Check {cure}.") from None


@contextmanager
def explained(label: str) -> Iterator[None]:
    """`label` names the source. An executor's error arrives as the text of its traceback."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")):
            raise
        raise _plain(label, error) from None


def _plain(label: str, error: Exception) -> DriftError:
    from pyspark.errors import AnalysisException

    text = str(error)
    if found := re.search(r"drift_lib\.errors\.UserError: (.*)", text):
        return UserError(found[1])
    if found := re.search(r"No module named '[\w.]+'|Cannot run program \"[^\"]*\"", text):
        return UserError(
            f"Spark's executors cannot run Drift Playbook ({found[0]}). Install it on each of them, and name that"
            " Python in PYSPARK_PYTHON."
        )
    if "TABLE_OR_VIEW_NOT_FOUND" in text:
        name = re.search(r"`\S+`", text)
        return UserError(f"Spark's catalog has no table {name[0] if name else ''}. Check its name, schema and catalog.")
    for sign, problem in _UNREADABLE.items():
        if sign in text:
            return UserError(f"{label} has {problem}, or use `engine: local`.")
    if isinstance(error, AnalysisException):
        reason = re.split(r"SQLSTATE|\n", text.strip())[0][:300].rstrip(". ")
        return UserError(f"{label} cannot be read by Spark: {reason}.")
    if found := re.search(r"(?:FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER).*?file:? (\S+?)\.?\s", text):
        return UserError(
            f"Spark cannot read {found[1]}. Check that it is whole, and of the same format and columns as the others."
        )
    # Other messages may quote rows, so only the name of the error is repeated.
    found = re.search(r"\[([A-Z][A-Z_.]{5,})\]", text)
    return DriftError(f"Spark failed ({found[1] if found else type(error).__name__}). Its log has the cause.")
