"""Choosing the same share of rows on every reading."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from drift_lib.values import texts

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def sampled(keys: Sequence[pa.Array], positions: np.ndarray, share: float) -> np.ndarray:
    """Which rows are in the sample: by their id, or failing that by their place in the file."""
    state = np.zeros(len(positions), np.uint64) if keys else _mix(positions.astype(np.uint64))
    for key in keys:
        state = _mix(state + _digest(texts(key)))
    return state / 2.0**64 < share


def _digest(text: pa.Array) -> np.ndarray:
    """A polynomial in each value's bytes."""
    _, ends, data = text.buffers()
    offsets = np.frombuffer(ends, np.int32, text.offset + len(text) + 1)[text.offset :]
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    offsets = offsets - offsets[0]
    lengths = np.diff(offsets)
    powers = np.cumprod(np.full(lengths.max(initial=0), _MULTIPLIER))
    terms = content * powers[np.arange(len(content)) - np.repeat(offsets[:-1], lengths)]
    return np.diff(np.append(np.uint64(0), np.cumsum(terms, dtype=np.uint64))[offsets])


def _mix(state: np.ndarray) -> np.ndarray:
    """One step of SplitMix64."""
    state = state + _MULTIPLIER
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
