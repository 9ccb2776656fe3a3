"""A parallel `map` on threads. NumPy and Arrow release the GIL, so threads can use several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_WORKERS = 8  # Each worker holds a batch in memory, so their number is capped.
WORKERS = min(os.cpu_count() or 1, _MAX_WORKERS)
_LARGE_BLOCK_BYTES = 16 * 1024 * 1024


def mapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `work(item)` for each item, in order. It reads at most WORKERS items ahead, which bounds the memory."""
    # This allocates a block and frees it at once. Once glibc has freed a block this large, it reuses memory for
    # smaller arrays, and no longer asks the kernel for new pages for each one.
    bytes(_LARGE_BLOCK_BYTES)
    with ThreadPoolExecutor(WORKERS) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
