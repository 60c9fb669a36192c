"""Work that goes on between requests."""

import logging
import threading
from collections.abc import Callable
from typing import Self

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


class Chore:
    """A thread that calls `step` for as long as that says there is more to do, and then rests.

    A step is short, so that the server can stop between two.
    """

    def __init__(self, name: str, step: Callable[[], bool | None], rest_seconds: float) -> None:
        self._step, self._rest_seconds = step, rest_seconds
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self.wake()
        self._thread.join()

    def wake(self) -> None:
        """Cut the rest short."""
        self._woken.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                rest = 0 if self._step() else self._rest_seconds
            except Exception:
                _log.exception("The chore %r failed, and will be tried again.", self._thread.name)
                rest = _RETRY_SECONDS
            self._woken.wait(rest)
            self._woken.clear()
