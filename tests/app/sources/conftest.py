import uuid
from contextlib import closing, suppress

import httpx
import pytest

from app.sources.client import Client
from tests.app.sources.processes import RESIGHT, Daemon, free_port


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()

    def ready(_):
        with suppress(httpx.TransportError):
            return http.get("/readyz").is_success

    command = [RESIGHT, "serve", "--port", port, "--data", folder / "data"]
    url = f"http://127.0.0.1:{port}"
    with (
        httpx.Client(
            base_url=url, trust_env=False, timeout=60, headers={"Connection": "close"}
        ) as http,
        Daemon(command, folder / "log", ready) as server,
    ):
        server.url, server.http = url, http
        yield server


@pytest.fixture
def url(server):
    """The shared server, with an empty gallery."""
    for camera in server.http.get("/v1/cameras").json()["cameras"]:
        name = "".join(f"%{byte:02X}" for byte in camera["name"].encode())
        server.http.delete(f"/v1/cameras/{name}").raise_for_status()
    return server.url


@pytest.fixture
def gallery(server, url):
    return lambda: server.http.get("/v1/sightings?limit=1000").json()["sightings"]


@pytest.fixture
def api(url):
    with closing(Client(url)) as client:
        yield client


@pytest.fixture
def door():
    """A new camera, since the shared server remembers the keys that an old one erased."""
    return f"door-{uuid.uuid4().hex[:6]}"


@pytest.fixture
def yard(door):
    return door.replace("door", "yard")
