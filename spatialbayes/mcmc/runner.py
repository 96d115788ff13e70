"""Running chains side by side on threads, in short rounds that can be watched and interrupted."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

Item, Result = TypeVar("Item"), TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Threads:
    """A pool that is used even for one thread, so that Ctrl-C reaches Python while a kernel is running."""

    def __init__(self, count: int | None = None) -> None:
        self._pool = ThreadPoolExecutor(count or available_cores())

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._pool.map(function, items))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)
