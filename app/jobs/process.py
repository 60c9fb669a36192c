"""Running a long computation in a process of its own, at low priority.

It holds no lock that a search needs, its memory is returned when it ends, and it can be stopped at
any moment. All that it gets and gives goes through pipes, so no file outlives an erasure.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Any

from models.errors import ResightError

_BEAT_SECONDS, _NICENESS = 0.5, 15
_ROOT = str(Path(__file__).parents[2])

_progress: list[object] = [None]


def run_apart(function: str, arguments: Sequence[object], watch: Callable[[Any], None]) -> Any:
    """Return what a function, named as `module:name`, returns in a new process.

    Twice a second `watch` is given what it last passed to `report`, and may raise to end it.

    Raises:
        ResightError: The function raised one, or its process died.
    """
    path = os.pathsep.join(filter(None, [_ROOT, os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "app.jobs"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the server, which then ends this.
    ) as child:
        assert child.stdin
        assert child.stdout
        try:
            with suppress(BrokenPipeError), child.stdin:
                pickle.dump((function, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
            while True:
                try:
                    kind, value = pickle.load(child.stdout)  # From our own child.
                except (EOFError, pickle.UnpicklingError):
                    cause = f"its process ended with status {child.wait()}; see the server's log"
                    raise ResightError(cause) from None
                if kind == "result":
                    return value
                if kind == "refusal":
                    raise ResightError(value)
                watch(value)
        finally:
            child.kill()


def report(progress: object) -> None:
    """From within such a function, say how far it has come."""
    _progress[0] = progress


def answer() -> None:
    """Be the other process. It ends within a beat of the server, however that dies."""
    if hasattr(os, "nice"):  # Windows has none.
        os.nice(_NICENESS)
    out, turn = os.fdopen(os.dup(sys.stdout.fileno()), "wb"), threading.Lock()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nothing that is printed may reach the pipe.
    threading.Thread(target=_beat, args=[out, turn], daemon=True).start()
    function, arguments = pickle.load(sys.stdin.buffer)  # From the server.
    try:
        message = "result", pkgutil.resolve_name(function)(*arguments)
    except ResightError as error:
        message = "refusal", str(error)
    _send(out, turn, message)


def _beat(out: IO[bytes], turn: AbstractContextManager[object]) -> None:
    while True:
        time.sleep(_BEAT_SECONDS)
        _send(out, turn, ("progress", _progress[0]))


def _send(out: IO[bytes], turn: AbstractContextManager[object], message: object) -> None:
    try:
        with turn:
            pickle.dump(message, out, pickle.HIGHEST_PROTOCOL)
            out.flush()
    except BrokenPipeError:
        os._exit(1)
