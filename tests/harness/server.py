"""A real `resight serve` on a free loopback port, for benchmarks and tests."""

import os
import socket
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


class Server:
    """Ready once entered. Keyword arguments are settings; the log goes beside the data folder."""

    def __init__(self, data: Path, **settings: object) -> None:
        port = free_port()
        self.data, self.log = data, data.with_suffix(".log")
        self.url = f"http://127.0.0.1:{port}"
        given = {**settings, "data": data, "port": port}
        self._environment = {
            **{
                name: value for name, value in os.environ.items() if not name.startswith("RESIGHT_")
            },
            **{f"RESIGHT_{name.upper()}": str(v) for name, v in given.items() if v is not None},
        }

    def __enter__(self) -> Self:
        self.client = self.connect()
        start = time.perf_counter()
        with self.log.open("a") as log:
            self.process = psutil.Popen(
                [*RESIGHT, "serve"], cwd=ROOT, env=self._environment, stderr=log
            )
        while self.process.poll() is None and time.perf_counter() < start + 600:
            with suppress(httpx.TransportError):
                if self.client.get("/readyz").is_success:
                    self.seconds_to_ready = time.perf_counter() - start
                    return self
            time.sleep(0.05)
        self.__exit__()
        raise RuntimeError(f"the server did not become ready:\n{self.log.read_text()}")

    def __exit__(self, *_: object) -> None:
        self.client.close()
        if self.process.poll() is None:
            self.process.terminate()
            self.process.wait()

    def connect(self) -> httpx.Client:
        """A further client, with connections of its own."""
        return httpx.Client(base_url=self.url, timeout=300, trust_env=False)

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


def free_port() -> int:
    """A loopback port that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def resight(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Run a command to its end."""
    command = [*RESIGHT, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
