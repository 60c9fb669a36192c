"""Start a server for each line of input, by forking a process that has loaded everything.

A line is the JSON of a log's path and an environment. The reply is the new process's id.
"""

import json
import os
import signal
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import uvicorn  # noqa: F401  # Loaded here, so that no server has to.

from app.api.main import create_app  # noqa: F401
from app.api.service import open_service
from app.cli import cli
from app.settings import Settings
from models import parallel
from models.bundle import Bundle
from models.bundle_files import MANIFEST

_from_files, _loaded = Bundle.from_files, dict[bytes, Bundle]()


def _load_once(files: Mapping[str, bytes], *rest: Any) -> Bundle:
    if files[MANIFEST] not in _loaded:
        _loaded[files[MANIFEST]] = _from_files(files, *rest)
    return _loaded[files[MANIFEST]]


def main() -> None:
    """Load the bundle that the environment names, and its kernels, and then serve requests."""
    Bundle.from_files = _load_once  # type: ignore[assignment, method-assign]
    with tempfile.TemporaryDirectory() as folder, open_service(Settings(data=Path(folder))):
        pass
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # A server that ends leaves no zombie.
    for line in sys.stdin:
        if pid := os.fork():
            print(pid, flush=True)
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        parallel._pool.cache_clear()  # Its threads were not copied.
        log, environment = json.loads(line)
        os.environ.update(environment)
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
        try:
            cli(["serve"])
        finally:
            os._exit(0)


if __name__ == "__main__":
    main()
