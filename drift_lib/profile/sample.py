"""Samples that do not depend on the order of rows: the distinct rows whose hashes are smallest, with their counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from drift_lib import values
from drift_lib.packing import stored
from drift_lib.stats.classifier import Rows

SAMPLE_ROWS = 2000
EXACT_IDS = 1_000_000  # repeats are counted exactly up to this many ids in a window, and estimated beyond
VERSION_BITS = np.uint64(0xFFFF)  # of a key, for the model version, so that a sample has all versions of an id or none


def mix(keys: np.ndarray) -> np.ndarray:
    """Spread 64-bit keys evenly, one to one (the finalizer of SplitMix64)."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def hash_ids(columns: Sequence[pa.Array]) -> np.ndarray:
    keys = np.zeros(len(columns[0]), np.uint64)
    for array in columns:
        whole = pa.types.is_integer(array.type)
        part = values.to_numpy(array, np.int64).view(np.uint64) if whole else _hash_texts(values.texts(array))
        keys = mix(keys + part + np.uint64(1))
    return keys


def _hash_texts(texts: pa.Array) -> np.ndarray:
    """Eight bytes of every text at a time, which is ten times as fast as hashing Python strings."""
    _, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int32, texts.offset + len(texts) + 1)[texts.offset :].astype(np.intp)
    padded = np.append(np.frombuffer(data or b"", np.uint8)[: edges[-1]], np.zeros(8, np.uint8))
    words: np.ndarray = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    left = np.diff(edges)
    keys, rows = mix(left.astype(np.uint64)), np.flatnonzero(left)
    starts, left = edges[rows], left[rows]
    while len(rows):
        keys[rows] = mix(keys[rows] ^ words[starts] << (8 * np.maximum(8 - left, 0)).astype(np.uint64))
        longer = left > 8
        rows, starts, left = rows[longer], starts[longer] + 8, left[longer] - 8
    return keys


@stored
@dataclass(eq=False)
class Sample:
    size: int
    keys: np.ndarray
    weights: np.ndarray
    codes: np.ndarray  # a line of coarse bins for each key
    waiting: list["Sample"] = field(default_factory=list)  # parts are merged in bulk, as sorting is the cost

    @staticmethod
    def of(size: int, keys: np.ndarray, codes: np.ndarray | None = None, rows: np.ndarray | None = None) -> "Sample":
        """`codes` has a line for each feature, and `rows` tells which of its columns the keys belong to."""
        if codes is None or rows is None:
            distinct, counts = np.unique(keys, return_counts=True)
            return Sample(size, distinct[:size], counts[:size], np.zeros((len(distinct[:size]), 0), np.uint8))
        if len(keys) > 4 * size:
            small = keys <= np.partition(keys, 2 * size)[2 * size]
            if len(np.unique(keys[small])) >= size:
                keys, rows = keys[small], rows[small]
        order, starts = _runs(keys)
        counts = np.diff(starts, append=len(keys))[:size]
        first = order[starts[:size]]
        return Sample(size, keys[first], counts, codes.take(rows[first], axis=1).T)

    def __iadd__(self, other: "Sample") -> "Sample":
        other = other.settled()
        useful = int(np.searchsorted(other.keys, self.keys[-1], "right")) if len(self.keys) == self.size else None
        self.waiting.append(other.first(useful))
        if sum(len(part.keys) for part in self.waiting) > self.size or len(self.waiting) > 200:
            self.settled()
        return self

    def first(self, count: int | None) -> "Sample":
        return Sample(
            count or self.size, self.keys[:count].copy(), self.weights[:count].copy(), self.codes[:count].copy()
        )

    def settled(self) -> "Sample":
        parts = [part for part in (self, *self.waiting) if len(part.keys)]
        if self.waiting and parts:
            keys = np.concatenate([part.keys for part in parts])
            order, starts = _runs(keys)
            self.weights = np.add.reduceat(np.concatenate([p.weights for p in parts])[order], starts)[: self.size]
            first = order[starts[: self.size]]
            self.keys, self.codes = keys[first], np.concatenate([part.codes for part in parts])[first]
        self.waiting = []
        return self

    def for_storage(self) -> "Sample":
        """Without the hashes, but for the bit that picks each row's fold."""
        self.settled()
        folds = (self.keys & np.uint64(1)).astype(np.uint8)
        return Sample(self.size, folds, self.weights, np.ascontiguousarray(self.codes))

    @property
    def rows(self) -> Rows:
        return Rows(self.codes, self.weights, self.keys % 2)

    @property
    def clumping(self) -> float:
        """How many times the variance of a share is raised by rows that come in identical groups."""
        return float(self.weights @ self.weights / self.weights.sum()) if len(self.weights) else 1.0


def versions_per_id(parts: Iterable[Sample | None]) -> float:
    """How many model versions score the same id, on average over these samples of ids."""
    samples = [part.settled() for part in parts if part]
    keys = np.concatenate([np.zeros(0, np.uint64), *(each.keys for each in samples)])
    if full := [each.keys[-1] for each in samples if len(each.keys) == each.size]:
        keys = keys[keys <= min(full)]
    return len(keys) / len(np.unique(keys & ~VERSION_BITS)) if len(keys) else 1.0


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(keys)
    ordered = keys[order]
    return order, np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(keys)])
