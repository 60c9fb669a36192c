"""Running a long computation in a process of its own, at low priority.

It holds no lock that a search needs, its memory is returned when it ends, and it can be stopped at
any moment. All that it gets and gives goes through a pipe, so no file outlives an erasure.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from models.errors import ResightError

_Result = TypeVar("_Result")
_BEAT_SECONDS, _NICENESS = 0.5, 15

_starting = threading.Lock()
_to_server: Connection


def run_apart(
    function: Callable[..., _Result], arguments: Sequence[object], watch: Callable[[float], None]
) -> _Result:
    """Return what a module's function returns in a new process.

    `watch` is given each share that it `report`s, or else 0 twice a second. To stop it, raise.

    Raises:
        ResightError: The function raised one, or its process died.
    """
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("spawn").Process(target=_work, args=[theirs], daemon=True)
    with theirs:
        _start(child)
    try:
        ours.send((function, arguments))
        while isinstance(message := ours.recv() if ours.poll(_BEAT_SECONDS) else 0.0, float):
            watch(message)
    except (EOFError, ConnectionError):
        child.join()
        message = ResightError(f"its process ended with status {child.exitcode}; see the log")
    finally:
        child.kill()
        child.join()
        ours.close()
    if isinstance(message, ResightError):
        raise message
    result: _Result = message[0]
    return result


def report(share: float) -> None:
    """From within such a function, say how far it has come."""
    _to_server.send(float(share))


def _start(child: BaseProcess) -> None:
    """A new process runs the program's main module again, unless that is called `__main__`."""
    main = sys.modules["__main__"]
    with _starting:
        spec, main.__spec__ = main.__spec__, ModuleSpec("__main__", None)
        try:
            child.start()
        finally:
            main.__spec__ = spec


def _work(pipe: Connection) -> None:
    global _to_server
    _to_server = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this.
    if hasattr(os, "nice"):  # Windows has none.
        os.nice(_NICENESS)
    threading.Thread(target=_end_with_server, daemon=True).start()
    function, arguments = pipe.recv()
    try:
        pipe.send([function(*arguments)])
    except ResightError as error:
        pipe.send(ResightError(str(error)))


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
    os._exit(1)
