"""Getting the Spark session, and turning Spark's errors into plain ones."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from drift_lib.errors import DriftError, UserError

_REASON_LENGTH = 300  # characters of Spark's message that are repeated, so that ours stays readable

# What is wrong with the data, by a piece of Spark's message.
_UNREADABLE_DATA = {
    "TIMESTAMP(NANOS": "timestamps in nanoseconds, which Spark cannot read. Write them in microseconds",
    "INVALID_PARAMETER_VALUE.CHARSET": "an `encoding` that Spark does not know. Save it as UTF-8",
    "CANNOT_MERGE_SCHEMAS": "files that give one column different types. Write them with the same type",
}

# Spark gives one error for every file that it fails to read, in an outage too. These first causes blame the file.
_DECODING_FAILURES = (
    "java.lang.RuntimeException",  # Parquet's, for a file without its closing mark
    "java.lang.NumberFormatException",
    "java.util.zip.",
    "com.fasterxml.jackson.",  # JSON
    "com.univocity.",  # CSV
    "org.apache.parquet.",
    "shaded.parquet.",
    "org.apache.spark.SparkIllegalArgumentException",  # a CSV header unlike the others
    "org.apache.spark.SparkRuntimeException",  # a row with the wrong number of cells
    "org.apache.spark.sql.execution.datasources.SchemaColumnConvertNotSupportedException",
)
_JAVA_CAUSE = re.compile(r"^Caused by: ([\w.$]+)", re.MULTILINE)
_FAILED_FILE = re.compile(r"(?:FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER).*?file:? (\S+?)\.?\s")


def session() -> Any:
    """Return the running Spark session, or start one from Spark's own settings."""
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
    if not remote and not _has_java():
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
        to_check = "SPARK_REMOTE" if remote else "that Java is 17 or later, and Spark's settings"
        raise DriftError(f"Spark did not start ({type(error).__name__}). If this lasts, check {to_check}.") from None


@contextmanager
def unless_serverless() -> Iterator[None]:
    """For a command on Spark's cache. Databricks' serverless compute refuses those, as it manages the cache itself."""
    try:
        yield
    except Exception as error:
        if "NOT_SUPPORTED_WITH_SERVERLESS" not in str(error):
            raise


@contextmanager
def explained(label: str) -> Iterator[None]:
    """Turn any error of Spark's into one of ours. `label` is what the message calls the source."""
    try:
        yield
    except Exception as error:
        is_from_spark = type(error).__module__.startswith(("pyspark", "py4j", "grpc"))
        if not is_from_spark and not isinstance(error, OSError):  # which Py4J lets through when Java has gone
            raise
        raise _explain(label, error) from None


def _has_java() -> bool:
    java_home = os.environ.get("JAVA_HOME")
    search_path = os.path.join(java_home, "bin") if java_home else None
    return shutil.which("java", path=search_path) is not None


def _explain(label: str, error: Exception) -> DriftError:
    from pyspark.errors import AnalysisException

    message = str(error)
    if mistake := _setup_mistake(message) or _data_mistake(label, message):
        return UserError(mistake)
    if isinstance(error, AnalysisException):
        return _explain_analysis(label, message, error.getSqlState())
    if file := _FAILED_FILE.search(message):
        return _explain_file(file[1], message)
    if "MALFORMED_RECORD_IN_PARSING" in message:  # while it infers the columns, Spark names no file
        return _explain_file(label, message)
    # Other messages may quote rows, so only the name of the error is repeated.
    error_class = re.search(r"\[([A-Z][A-Z_.]{5,})\]", message)
    name = error_class[1] if error_class else type(error).__name__
    return DriftError(f"Spark failed ({name}). Its log has the cause.")


def _setup_mistake(message: str) -> str | None:
    # An executor's error reaches the driver only as the text of its traceback.
    if our_error := re.search(r"drift_lib\.errors\.UserError: (.*)", message):
        return our_error[1]
    if missing := re.search(r"No module named '[\w.]+'|Cannot run program \"[^\"]*\"", message):
        return (
            f"Spark's executors cannot run Drift Playbook ({missing[0]}). Install it on each of them, and name that"
            " Python in PYSPARK_PYTHON."
        )
    if "TABLE_OR_VIEW_NOT_FOUND" in message:
        quoted_name = re.search(r"`\S+`", message)
        table = quoted_name[0] if quoted_name else ""
        return f"Spark's catalog has no table {table}. Check its name, schema and catalog."
    return None


def _data_mistake(label: str, message: str) -> str | None:
    for piece, problem in _UNREADABLE_DATA.items():
        if piece in message:
            return f"{label} has {problem}, or use `engine: local`."
    return None


def _explain_analysis(label: str, message: str, sqlstate: str | None) -> DriftError:
    """The class alone proves no mistake, since Spark also uses it for a catalog that does not answer."""
    from drift_lib.sources.driver_codes import is_mistaken_sqlstate

    first_sentence = re.split(r"SQLSTATE|\n", message.strip())[0]
    reason = first_sentence[:_REASON_LENGTH].rstrip(". ")
    if sqlstate and is_mistaken_sqlstate(sqlstate):
        return UserError(f"{label} cannot be read by Spark: {reason}.")
    return DriftError(f"{label} cannot be read by Spark now: {reason}.")


def _explain_file(path: str, message: str) -> DriftError:
    """The classes of an executor's errors reach us only in Java's stack trace, which has the first cause last."""
    causes = _JAVA_CAUSE.findall(message)
    first_cause = causes[-1] if causes else "no cause given"
    if first_cause.startswith(_DECODING_FAILURES):
        return UserError(
            f"Spark cannot read {path}. Check that it is whole, and of the same format and columns as the others."
        )
    return DriftError(f"Spark cannot read {path} now ({first_cause}). Its log has more.")
