import uuid
from contextlib import closing, suppress

import httpx
import pytest

from app.clients.client import Client
from tests.app.clients.processes import CREDENTIALS, RESIGHT, Daemon, free_port, resight


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """It wants keys. Its clients get one with no more than the scopes that the guides name."""
    folder, port = tmp_path_factory.mktemp("server"), free_port()

    def create_key(*scopes):
        options = [f"--scope={scope}" for scope in scopes]
        return resight(
            "keys", "create", scopes[0], *options, "--data", folder / "data"
        ).stdout.strip()

    admin, key = create_key("admin"), create_key("enrol", "search")
    headers = {"Connection": "close", "Authorization": f"Bearer {admin}"}

    def ready(_):
        with suppress(httpx.TransportError):
            return http.get("/readyz").is_success

    command = [RESIGHT, "serve", "--port", port, "--data", folder / "data"]
    url = f"http://127.0.0.1:{port}"
    with (
        httpx.Client(base_url=url, trust_env=False, timeout=60, headers=headers) as http,
        Daemon(command, folder / "log", ready) as server,
    ):
        server.url, server.http, server.key = url, http, key
        server.admin = admin
        yield server


@pytest.fixture
def url(server, monkeypatch):
    """The shared server, with an empty gallery."""
    monkeypatch.setitem(CREDENTIALS, "RESIGHT_KEY", server.key)
    for camera in server.http.get("/v1/cameras").json()["cameras"]:
        name = "".join(f"%{byte:02X}" for byte in camera["name"].encode())
        server.http.delete(f"/v1/cameras/{name}").raise_for_status()
    return server.url


@pytest.fixture
def gallery(server, url):
    return lambda: server.http.get("/v1/sightings?limit=1000").json()["sightings"]


@pytest.fixture
def api(server, url):
    with closing(Client(url, server.key)) as client:
        yield client


@pytest.fixture
def door():
    """A new camera, since the shared server remembers the keys that an old one erased."""
    return f"door-{uuid.uuid4().hex[:6]}"


@pytest.fixture
def yard(door):
    return door.replace("door", "yard")
