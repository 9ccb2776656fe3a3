"""Sparing a column's values from being hashed again in every batch. What is remembered here is never stored."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values
from drift_lib.profile.bins import MISSING, UNSEEN

_NOT_MET = -1


class RememberedCodes:
    """The bins of the values met so far. Unseen values are left out, so it grows no larger than the reference."""

    def __init__(self) -> None:
        # One pair that is replaced whole, so that threads need no lock. At worst, one of them looks a value up again.
        self._met = (values.from_texts([]), np.zeros(0, np.intp))

    def codes(self, distinct: pa.Array, look_up: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
        """The bin of each text. `look_up` is asked only about those that were not met before, and never about null."""
        texts, known_codes = self._met
        indices = values.to_numpy(pc.index_in(distinct, value_set=texts), np.int32, -1)
        codes = np.append(known_codes, _NOT_MET)[indices]
        codes[values.to_mask(distinct.is_null())] = MISSING
        is_new = codes == _NOT_MET
        if not is_new.any():
            return codes
        codes[is_new] = look_up(distinct.filter(values.from_numpy(is_new)))
        to_keep = is_new & (codes != UNSEEN)
        more_texts = distinct.filter(values.from_numpy(to_keep))
        self._met = (pa.concat_arrays([texts, more_texts]), np.append(known_codes, codes[to_keep]))
        return codes
