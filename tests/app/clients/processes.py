"""Real programs on loopback: the installed command, its server and a broker."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
RESIGHT = Path(sys.executable).with_name("resight")
CREDENTIALS = {}
"""Variables for every program, while a test uses the shared server."""


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if "RESIGHT_" not in name}
    return {**inherited, "PYTHONPATH": str(ROOT), **CREDENTIALS, **variables}


def resight(*arguments, **variables):
    command = [RESIGHT, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, env=environment(**variables))
    assert "Traceback" not in run.stderr, run.stderr
    return run


def best_match(url, *arguments):
    run = resight("search", *arguments, "--url", url, "--json")
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)["fused"]["matches"][0]["sighting"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def eventually(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


class Daemon:
    """A program that can be killed and started again. Its output gathers in `log`."""

    def __init__(self, command, log, ready, **variables):
        self._command, self._log, self._ready = list(map(str, command)), log, ready
        self._environment = environment(**variables)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        print(self._log.read_text())

    def start(self):
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._environment
            )
        try:  # A server's first start compiles every kernel.
            eventually(lambda: self._running() and self._ready(self), "a start", seconds=300)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._process.kill()
        self._process.wait()

    def said(self, text):
        return self._log.read_text().count(text)

    def says(self, text, times=1):
        eventually(lambda: self._running() and self.said(text) >= times, repr(text))

    def _running(self):
        assert self._process.poll() is None, self._log.read_text()
        return True
