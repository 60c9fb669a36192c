"""A real `resight serve` on a free loopback port, for benchmarks and tests."""

import json
import os
import socket
import ssl
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx
import psutil

ROOT = Path(__file__).parents[2]
RESIGHT = (sys.executable, "-m", "app.cli")
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # It trusts nobody, and so loads no file.


class Forker:
    """Starts servers in a fraction of the usual time. Keyword arguments choose their bundle."""

    def __init__(self, **settings: object) -> None:
        command, pipe = [sys.executable, "-m", "tests.harness.forking"], subprocess.PIPE
        self._parent = subprocess.Popen(
            command, cwd=ROOT, env=_environment(settings), stdin=pipe, stdout=pipe, text=True
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._parent.kill()
        self._parent.__exit__(None, None, None)

    def start(self, log: Path, environment: dict[str, str]) -> psutil.Process:
        """Fork a server."""
        assert self._parent.stdin
        assert self._parent.stdout
        print(json.dumps([str(log), environment]), file=self._parent.stdin, flush=True)
        return psutil.Process(int(self._parent.stdout.readline()))


class Server:
    """Ready once entered. Keyword arguments are settings; the log goes beside the data folder."""

    def __init__(
        self, data: Path, forker: Forker | None = None, root: Path = ROOT, **settings: object
    ) -> None:
        port, self._root = free_port(), root
        self.data, self.log, self._forker = data, data.with_suffix(".log"), forker
        self.url = f"http://127.0.0.1:{port}"
        self._environment = _environment({**settings, "data": data, "port": port})

    def __enter__(self) -> Self:
        self.client = self.connect()
        start = time.perf_counter()
        with self.log.open("a") as log:
            if self._forker:
                self.process = self._forker.start(self.log, self._environment)
            else:
                command, root = [*RESIGHT, "serve"], self._root
                self.process = psutil.Popen(command, cwd=root, env=self._environment, stderr=log)
        while self._running() and time.perf_counter() < start + 600:
            with suppress(httpx.TransportError):
                if self.client.get("/readyz").is_success:
                    self.seconds_to_ready = time.perf_counter() - start
                    return self
            time.sleep(0.02)
        self.__exit__()
        raise RuntimeError(f"the server did not become ready:\n{self.log.read_text()}")

    def __exit__(self, *_: object) -> None:
        self.client.close()
        if self._running():
            self.process.terminate()
            self.process.wait()

    def _running(self) -> bool:
        if isinstance(self.process, psutil.Popen):
            return self.process.poll() is None
        return self.process.is_running()

    def connect(self) -> httpx.Client:
        """A further client, with connections of its own."""
        return httpx.Client(base_url=self.url, timeout=300, trust_env=False, verify=_NO_TLS)

    def kill(self) -> None:
        """Send SIGKILL, and wait for the end."""
        self.process.kill()
        self.process.wait()

    def megabytes(self) -> float:
        """Resident memory."""
        return self.process.memory_info().rss / 1e6

    def gauge(self, name: str) -> float:
        """The value of one of the metrics that have no labels."""
        lines = self.client.get("/metrics").raise_for_status().text.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))


def _environment(settings: dict[str, object]) -> dict[str, str]:
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("RESIGHT_")}
    return inherited | {
        f"RESIGHT_{n.upper()}": str(v) for n, v in settings.items() if v is not None
    }


def free_port() -> int:
    """A loopback port that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def resight(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Run a command to its end."""
    command = [*RESIGHT, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
