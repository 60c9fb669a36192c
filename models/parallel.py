"""One thread budget for everything that computes."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

import cv2
import numba
import scipy.linalg  # noqa: F401  # Loads SciPy's own BLAS, so that the limit below reaches it.
from threadpoolctl import threadpool_limits

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_THREADS, _BACKGROUND_NICENESS = "resight", 10
_background: ContextVar[str | None] = ContextVar("background", default=None)


def cores() -> int:
    """The number of cores this process may use: its affinity, capped by a container's quota."""
    allowed = int(numba.config.NUMBA_DEFAULT_NUM_THREADS)  # type: ignore[attr-defined]
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return allowed if quota == "max" else min(allowed, -(-int(quota) // int(period)))


@cache
def _pool(job: str | None) -> ThreadPoolExecutor:
    # Work is spread by crop or by task. Libraries that spread it again would fight for the cores.
    threadpool_limits(1, "blas")
    cv2.setNumThreads(0)
    if job:
        return ThreadPoolExecutor(cores(), _THREADS, _give_way)
    return ThreadPoolExecutor(max(cores() - 1, 1), _THREADS)


def _give_way() -> None:
    if sys.platform == "linux":  # Elsewhere, niceness belongs to the process and not the thread.
        os.nice(_BACKGROUND_NICENESS)


@contextmanager
def background(job: str) -> Iterator[None]:
    """Within the block, `parallel_map` gives way to other callers' work.

    Each job has threads of its own, so nothing else queues behind it, and the kernel takes their
    cores away in mid-task. They keep about a tenth of a contested core, so they never starve.
    """
    token = _background.set(job)
    try:
        yield
    finally:
        _background.reset(token)


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Apply a function that releases the GIL on every core, keeping the order."""
    job, tasks = _background.get(), list(items)
    pool = _pool(job)
    if threading.current_thread().name.startswith(_THREADS):  # Every core has work already.
        return list(map(function, tasks))
    if job:
        return list(pool.map(function, tasks))
    # The caller does the first task, and any that the pool has not begun. No hand-off delays those.
    queued = {at: pool.submit(function, task) for at, task in enumerate(tasks) if at}
    try:
        own = {at: function(task) for at, task in enumerate(tasks) if not at or queued[at].cancel()}
        return [own[at] if at in own else queued[at].result() for at in range(len(tasks))]
    finally:
        for future in queued.values():
            future.cancel()


def batches(count: int, size: int = 8) -> list[slice]:
    """Cut `count` rows into tasks. The default keeps a batch of crops' features in cache."""
    return [slice(start, start + size) for start in range(0, count, size)]
