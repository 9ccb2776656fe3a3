"""Choosing a share of the rows, so that every run chooses the same ones.

The hash is our own because Arrow has no hash kernel, and a library's hash may change between its versions.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from drift_lib.values import texts

# The constants of SplitMix64. The first is 2^64 divided by the golden ratio.
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
_HASH_RANGE = 2.0**64


def sample_mask(ids: Sequence[pa.Array], row_indexes: np.ndarray, share: float) -> np.ndarray:
    """Mark the rows that are in the sample, by a hash of their id columns, or of their indexes if there are none."""
    if ids:
        hashes = np.zeros(len(row_indexes), np.uint64)
        for column in ids:
            hashes = _splitmix64(hashes + _polynomial_hash(texts(column)))
    else:
        hashes = _splitmix64(row_indexes.astype(np.uint64))
    return hashes / _HASH_RANGE < share


def _polynomial_hash(text: pa.Array) -> np.ndarray:
    """Hash each value as the sum of `byte[i] * gamma ** (i + 1)`, modulo 2^64."""
    _validity, offset_buffer, byte_buffer = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, text.offset + len(text) + 1)[text.offset :]
    all_bytes = np.frombuffer(byte_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    offsets = offsets - offsets[0]
    lengths = np.diff(offsets)

    powers = np.cumprod(np.full(lengths.max(initial=0), _GOLDEN_GAMMA))
    index_in_value = np.arange(len(all_bytes)) - np.repeat(offsets[:-1], lengths)
    terms = all_bytes * powers[index_in_value]
    running_sum = np.append(np.uint64(0), np.cumsum(terms, dtype=np.uint64))
    return np.diff(running_sum[offsets])


def _splitmix64(state: np.ndarray) -> np.ndarray:
    state = state + _GOLDEN_GAMMA
    state = (state ^ (state >> np.uint64(30))) * _FIRST_MULTIPLIER
    state = (state ^ (state >> np.uint64(27))) * _SECOND_MULTIPLIER
    return state ^ (state >> np.uint64(31))
