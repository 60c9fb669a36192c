import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from app.main import create_app
from app.settings import Settings


@pytest.fixture
def settings(tmp_path):
    return Settings(data=tmp_path / "data")


@pytest.fixture
def client(settings):
    with TestClient(create_app(settings)) as client:
        yield client


@pytest.fixture
def serve(tmp_path_factory):
    """`with serve(bundle) as url:` runs a real server on an empty gallery."""

    @contextmanager
    def start(bundle):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = ["--port", port, "--data", tmp_path_factory.mktemp("data"), "--bundle", bundle]
        command = [sys.executable, "-m", "app.cli", "serve", *map(str, options)]
        with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as server:
            try:
                yield _when_ready(server, f"http://127.0.0.1:{port}")
            finally:
                server.terminate()

    return start


def _when_ready(server, url):
    deadline = time.monotonic() + 300  # A first start compiles every kernel.
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            httpx.get(f"{url}/readyz", trust_env=False).raise_for_status()
            return url
        time.sleep(0.1)
    pytest.fail("the server did not become ready")
