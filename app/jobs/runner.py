"""Running jobs. Each works in short steps, and finds what is left to do in the gallery itself."""

import logging
import threading
from collections.abc import Callable, Iterable

from app.schemas import JobState
from models.errors import ResightError
from models.parallel import background

_log = logging.getLogger(__name__)

RETRY_SECONDS = 5


class Job:
    """`work` does a little, and returns how many items it knows to be left, or 0 when done.

    It is then called again once the job is woken, or after `period` seconds.
    """

    def __init__(self, name: str, work: Callable[[], int], period: float) -> None:
        self.name, self._work, self._period = name, work, period
        self._stepping, self._woken, self._remaining = threading.Lock(), threading.Event(), 0
        self._errors: dict[str, str] = {}
        self._woken.set()

    def wake(self) -> None:
        """Have it look for work at once."""
        self._woken.set()

    def step(self) -> int:
        """Take one step on this thread. Its computing gives way to searches."""
        with self._stepping, background(self.name):
            self._woken.clear()
            try:
                self._remaining = int(self._work())
            except Exception as error:
                self._note(self.name, error)
                raise
            self._errors.pop(self.name, None)
            return self._remaining

    def state(self) -> JobState:
        """Where it stands."""
        busy = self._woken.is_set() or self._stepping.locked() or bool(self._remaining)
        error = "; ".join(self._errors.copy().values()) or None
        return JobState(name=self.name, busy=busy, remaining=self._remaining, error=error)

    def run(self, stopped: threading.Event) -> None:
        """Take steps until the server stops."""
        while not stopped.is_set():
            self._pause()
            try:
                wait = 0 if stopped.is_set() or self.step() else self._period
            except Exception:
                wait = RETRY_SECONDS
                if not stopped.is_set():
                    _log.exception("The job %r failed, and will be tried again.", self.name)
            if not stopped.is_set():
                self._woken.wait(wait)

    def _pause(self) -> None:
        """Wait for a good moment to take a step."""

    def _note(self, part: str, error: Exception) -> None:
        known = isinstance(error, ResightError)
        self._errors[part] = str(error) if known else "the server's log has the cause"


class Jobs(dict[str, Job]):
    """A server's jobs, by name. Until they are started, they move only when they are stepped."""

    def __init__(self, jobs: Iterable[Job], stopped: threading.Event) -> None:
        super().__init__((job.name, job) for job in jobs)
        self._stopped, self._threads = stopped, list[threading.Thread]()

    def start(self) -> None:
        """Give each a thread."""
        for name, job in self.items():
            thread = threading.Thread(target=job.run, args=[self._stopped], name=name, daemon=True)
            self._threads.append(thread)
            thread.start()

    def close(self) -> None:
        """Stop them, and wait for that."""
        self._stopped.set()
        for job in self.values():
            job.wake()
        for thread in self._threads:
            thread.join()

    def settle(self) -> None:
        """Do all that every job has to do, in their order, on this thread."""
        for job in self.values():
            while job.step():
                pass
