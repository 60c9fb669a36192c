"""Running jobs. Each works in short steps, and finds what is left to do in the gallery itself."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Self

from app.schemas import JobState
from app.store.database import Database
from models.errors import ResightError
from models.parallel import background

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 5
_LONGEST_REST = 5
LULL, LONGEST_WAIT = 0.5, 10
"""Seconds without a change that make a lull, and the longest that a job waits for one."""


@dataclass(frozen=True)
class Job:
    """`step` does a little, and returns how many items it knows to be left, or 0 when done."""

    name: str
    step: Callable[[], int]
    once: bool = True
    """Whether one replica at a time does it for all. Or else each does it for itself."""
    period: float = 60
    """It is looked at after this many seconds, even if nothing wakes it."""
    after: str | None = None
    """It is woken whenever this job is done."""
    patience: float = 0
    """Once done, it rests this many times as long as that took, however often it is woken."""
    in_lulls: bool = False
    """Whether it lets a burst of enrolment pass, since that would outdate its work at once."""


class _Worker:
    def __init__(self, job: Job) -> None:
        self.job, self.stepping, self.woken = job, threading.Lock(), threading.Event()
        self.remaining = 0
        self.error: str | None = None
        self.woken.set()


class Jobs:
    """A thread for each job. Their computing gives way to searches."""

    def __init__(
        self, database: Database, jobs: Iterable[Job], stopped: threading.Event | None = None
    ) -> None:
        self._database, self._stopped = database, stopped or threading.Event()
        self._changed_at = -math.inf
        self._workers = {job.name: _Worker(job) for job in jobs}
        self._threads = [
            threading.Thread(target=self._work, args=[worker], name=name, daemon=True)
            for name, worker in self._workers.items()
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for name in self._workers:
            self.wake(name)
        for thread in self._threads:
            thread.join()

    def wake(self, name: str) -> None:
        """Have a job look for work soon."""
        self._workers[name].woken.set()

    def changed(self, first: str) -> None:
        """Note a change to the gallery, and wake the job that comes first after one."""
        self._changed_at = time.monotonic()
        self.wake(first)

    def step(self, name: str) -> int:
        """Take one step of a job on this thread."""
        worker = self._workers[name]
        turn = self._database.alone(name) if worker.job.once else nullcontext(True)
        with worker.stepping:
            worker.woken.clear()
            try:
                with turn as ours, background(name):
                    worker.remaining = int(worker.job.step()) if ours else 0
            except Exception as error:
                known = isinstance(error, ResightError)
                worker.error = str(error) if known else "the server's log has the cause"
                raise
            worker.error = None
            for other in self._workers.values():
                if other.job.after == name and not worker.remaining:
                    other.woken.set()
            return worker.remaining

    def settle(self) -> None:
        """Do all that every job has to do, in their order, on this thread."""
        for name in [*self._workers] * 2:  # Some wait for a later one.
            while self.step(name):
                pass

    def states(self) -> dict[str, JobState]:
        """Where each stands."""
        return {
            name: JobState(
                name=name,
                busy=one.woken.is_set() or one.stepping.locked() or bool(one.remaining),
                remaining=one.remaining,
                error=one.error,
            )
            for name, one in self._workers.items()
        }

    def _await_lull(self) -> bool:
        """Say whether the jobs were stopped meanwhile."""
        latest = time.monotonic() + LONGEST_WAIT
        while (left := min(self._changed_at + LULL, latest) - time.monotonic()) > 0:
            if self._stopped.wait(left):
                return True
        return False

    def _work(self, worker: _Worker) -> None:
        job = worker.job
        while not self._stopped.is_set():
            if job.in_lulls and not worker.remaining and self._await_lull():
                return
            start = time.monotonic()
            try:
                if self.step(job.name):
                    continue
            except Exception:
                if self._stopped.is_set():
                    return
                _log.exception("The job %r failed, and will be tried again.", job.name)
                worker.woken.wait(_RETRY_SECONDS)
                continue
            self._stopped.wait(min(job.patience * (time.monotonic() - start), _LONGEST_REST))
            if not self._stopped.is_set():
                worker.woken.wait(job.period)
