"""Reading the cells of a CSV file, in an executor, as the local engine reads them."""

import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources.number_text import NumberNormalizer

_REPLACEMENT_CHARACTER = "\ufffd"  # what Java makes, in silence, of bytes that are not in the encoding


class CsvCells:
    def __init__(self, config: SourceConfig, delimiter: str) -> None:
        self.path = str(config.path)
        self.is_encoding_given = "encoding" in config.model_fields_set
        # A partition cannot be read again, so a number such as 1,234 needs `decimal` unless earlier rows show the mark.
        self.normalizer = NumberNormalizer(self.path, delimiter, config.decimal, reread_file=list)

    def read(self, name: str, column: pa.Array) -> pa.Array:
        if not self.is_encoding_given and pc.match_substring(column, _REPLACEMENT_CHARACTER).true_count:
            raise UserError(
                f"In {self.path}, the column {name!r} has characters that are not UTF-8 text. Save it as UTF-8, or "
                "give its `encoding` under `source`, such as iso-8859-1, or utf-8 to read it as it is."
            )
        return self.normalizer.normalize(name, column)
