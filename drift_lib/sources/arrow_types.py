"""Arrow's rarer types, as the basic ones that the rest of the package reads."""

import pyarrow as pa

from drift_lib.model import ColumnType
from drift_lib.sources.cells import MOSTLY_NUMBERS, column_of
from drift_lib.values import column_type


def plain(array: pa.Array) -> pa.Array:
    """Convert extension types, views and half floats to the basic types that every Arrow kernel takes."""
    arrow_type = array.type
    if isinstance(arrow_type, pa.BaseExtensionType) and arrow_type != MOSTLY_NUMBERS:
        if arrow_type.extension_name == "arrow.uuid":
            return column_of(array.to_pylist())
        return plain(array.storage)
    if pa.types.is_dictionary(arrow_type) and pa.types.is_string_view(arrow_type.value_type):
        return pa.DictionaryArray.from_arrays(array.indices, plain(array.dictionary))
    if pa.types.is_string_view(arrow_type):
        return array.cast(pa.string())
    if pa.types.is_binary_view(arrow_type):
        return array.cast(pa.binary())
    if pa.types.is_float16(arrow_type):
        return array.cast(pa.float32())
    return array


def type_of(arrow_type: pa.DataType) -> ColumnType | None:
    """Return the type that a column will have after `plain`, or None for Arrow's null type."""
    if arrow_type == MOSTLY_NUMBERS:
        return "number"
    if isinstance(arrow_type, pa.BaseExtensionType):
        return "text" if arrow_type.extension_name == "arrow.uuid" else type_of(arrow_type.storage_type)
    return None if pa.types.is_null(arrow_type) else column_type(arrow_type)
