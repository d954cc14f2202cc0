"""Threads for the kernels, and the progress of the stage that they work on.

Work is always cut the same way, whatever the thread count, so the thread count never changes a result.
"""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from .arrays import Array, Ints, spans

Item = TypeVar("Item")
Output = TypeVar("Output")

# Told the stage's name, and the share of the whole bake that is done.
Report = Callable[[str, float], None]

_TAKEN_AT_ONCE = 1 << 15


class Pool:
    def __init__(self, threads: int = 0, report: Report = lambda stage, done: None) -> None:
        self.check: Callable[[], None] = lambda: None  # called between items; it may raise, to stop the work
        self.executor = ThreadPoolExecutor(threads or os.cpu_count())
        self._owner = threading.current_thread()
        self.seconds: dict[str, float] = {}
        self._report = report
        self._stage, self._done, self._goal = "", 0.0, 0.0

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        self.executor.shutdown(cancel_futures=True)

    @contextmanager
    def stage(self, name: str, share: float) -> Iterator[None]:
        """Time a stage that usually takes the given share of a bake."""
        self._stage, self._goal = name, min(self._done + share, 1.0)
        self._report(name, self._done)
        start = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start
        self._done = self._goal

    def map(self, function: Callable[[Item], Output], items: Iterable[Item], share: float = 0.0) -> list[Output]:
        """Call the function on all threads. `share` is how much of the rest of the stage this is."""
        items = list(items)
        if threading.current_thread() is self._owner:
            return self.collect(self.executor.map(function, items), len(items), share)
        return self._map_nested(function, items)

    def over(self, count: int, size: int, function: Callable[[int, int], Output], share: float = 0.0) -> list[Output]:
        """Call the function with the start and the stop of each span of `size`, among `count` items."""
        return self.map(lambda span: function(span.start, span.stop), spans(count, size), share)

    def take(self, values: Array, chosen: Ints) -> Array:
        """`values[chosen]`, which is slow for one thread where the order is scattered."""
        taken = np.empty((len(chosen), *values.shape[1:]), values.dtype)
        self.map(lambda span: values.take(chosen[span], 0, taken[span], "clip"), spans(len(chosen), _TAKEN_AT_ONCE))
        return taken

    def _map_nested(self, function: Callable[[Item], Output], items: list[Item]) -> list[Output]:
        """Offer the items to idle threads, and do those that none has taken."""
        self.check()
        if len(items) < 2:
            return [function(item) for item in items]

        def checked(item: Item) -> Output:
            self.check()
            return function(item)

        held = [checked]  # cancelled offers linger in the queue, and must not keep its arrays alive
        offers = [self.executor.submit(lambda item: held[0](item), item) for item in items]
        done = {index: checked(items[index]) for index in reversed(range(len(items))) if offers[index].cancel()}
        outputs = [done[index] if index in done else offer.result() for index, offer in enumerate(offers)]
        held.clear()
        return outputs

    def collect(self, outputs: Iterable[Output], count: int, share: float) -> list[Output]:
        step = share * (self._goal - self._done) / max(count, 1)
        collected = []
        for output in outputs:
            self.check()
            collected.append(output)
            self._done = min(self._done + step, self._goal)
            self._report(self._stage, self._done)
        return collected


class SerialPool(Pool):
    """For a caller that is itself one of many threads."""

    def map(self, function: Callable[[Item], Output], items: Iterable[Item], share: float = 0.0) -> list[Output]:
        return [function(item) for item in items]
