"""The thread pool on which kernels run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from objrec_ros.errors import BadInput

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """`threads` threads, of which the caller's is one. Results never depend on their number."""

    def __init__(self, threads: int = 2, *, limit_libraries: bool = True) -> None:
        if threads < 1:
            raise BadInput(f"threads must be 1 or more, not {threads}")
        self.threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), thread_name_prefix="objrec")
        if limit_libraries:  # for the whole process; our matrices are too small to gain from BLAS threads
            cv2.setNumThreads(threads)
            threadpool_limits(1, "blas")

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to each item, and return the results in order. Calls may nest."""
        jobs = list(enumerate(items))
        results: list[Any] = [None] * len(jobs)
        queue = iter(jobs)

        def work() -> None:
            for i, item in queue:
                results[i] = function(item)

        helpers = [self._pool.submit(work) for _ in range(min(self.threads, len(jobs)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():  # one that never started is not waited for
                helper.result()
        return results


CALLER = Workers(1, limit_libraries=False)  # does all work in the calling thread


def chunks(count: int, size: int) -> list[slice]:
    """Cut `count` items into runs of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
