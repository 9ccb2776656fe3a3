"""Running functions on a frame's partitions, and getting back what they make in packed form."""

import io
import json
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

import drift_lib.profile.profile  # noqa: F401 (an executor that only merges must know the packed classes too)
from drift_lib import parallel
from drift_lib.config.base import Section
from drift_lib.packing import pack, unpack
from drift_lib.spark.session import session

Batches = Iterator[pa.RecordBatch]
_PACKED = pa.schema([("key", pa.string()), ("packed", pa.binary())])


def mapped(frame: Any, work: Callable[[Batches], Iterable[pa.RecordBatch]], schema: pa.Schema) -> Any:
    shipped = ship(work)
    return frame.mapInArrow(lambda batches: _run(shipped, batches), _declared(schema))


def sent(table: pa.Table) -> Any:
    return session().createDataFrame(table if len(table) else [], _declared(table.schema))


def collected(frame: Any, work: Callable[[Batches], Iterable[Any]]) -> Iterator[Any]:
    """All that `work` yields, in no order. Tuples come back as lists."""
    found = mapped(frame, lambda batches: _packed(enumerate(work(batches))), _PACKED)
    return (unpack(row.packed) for row in found.collect())


def summed(frame: Any, summarize: Callable[[Batches], dict[Any, Any]], add: Any) -> dict[Any, Any]:
    """The summaries of all partitions, added key by key in the executors, so that the driver gets each key once."""

    def merge(batches: Batches) -> Batches:
        total: dict[Any, Any] = {}
        for batch in batches:
            for key, part in map(_unpacked, batch["key"].to_pylist(), (each.as_py() for each in batch["packed"])):
                total[key] = add(total[key], part) if key in total else part
        return _packed(total.items())

    parts = mapped(frame, lambda batches: _packed(summarize(batches).items()), _PACKED)
    # First in groups that Spark sizes by their bytes: one large window would otherwise be merged on one core.
    fewer = mapped(parts.hint("rebalance"), merge, _PACKED)
    return dict(_unpacked(*row) for row in mapped(fewer.repartition("key"), merge, _PACKED).collect())


def ship(work: Any) -> bytes:
    """A function with all that it refers to, less the secrets among a monitor's settings."""
    from pyspark.cloudpickle import Pickler

    class Discreet(Pickler):
        def reducer_override(self, item: Any) -> Any:
            if not isinstance(item, Section):
                return super().reducer_override(item)
            secrets = {name: None for name, field in type(item).model_fields.items() if field.exclude}
            return item.model_copy(update=secrets).__reduce_ex__(pickle.DEFAULT_PROTOCOL)

    buffer = io.BytesIO()
    Discreet(buffer).dump(work)
    return buffer.getvalue()


def _declared(schema: pa.Schema) -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(schema)


def _run(shipped: bytes, batches: Batches) -> Batches:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"  # before loading, which imports GX if the work has expectations
    parallel.WORKERS = 1  # Spark gives each task one core
    return (batch for batch in pickle.loads(shipped)(batches) if batch.num_rows)


def _packed(items: Iterable[tuple[Any, Any]]) -> Batches:
    for key, value in items:
        yield pa.record_batch([[json.dumps(key)], [pack(value)]], schema=_PACKED)


def _unpacked(key: str, packed: bytes) -> tuple[Any, Any]:
    found = json.loads(key)
    return tuple(found) if isinstance(found, list) else found, unpack(packed)
