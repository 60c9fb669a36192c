"""Real Chromium before a real server. A script error or a broken security policy fails any test."""

import os
import shutil
from contextlib import contextmanager
from itertools import count
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.calls import enrol, picture
from tests.app.console.acts import CAMERA, PERSON, START, TRACK
from tests.harness.server import Server

PATIENCE_MS = 30_000
PASSES = count()  # An erased track's name is barred, so no two tests may share one.


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium")
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Chromium is not installed: apt-get install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """`with visit(url) as page:` opens a tab that may load nothing from anywhere else."""

    @contextmanager
    def open_tab(url, **device):
        faults, requests = [], []
        with browser.new_context(base_url=url, timezone_id="Asia/Tokyo", **device) as context:
            page = context.new_page()
            page.set_default_timeout(PATIENCE_MS)
            page.on("pageerror", faults.append)
            page.on("console", lambda line: faults.append(line.text))
            page.on("request", lambda request: requests.append(request.url))
            yield page
        assert [one for one in faults if "Failed to load resource" not in str(one)] == []
        assert all(one.removeprefix("blob:").startswith(url) for one in requests)

    return open_tab


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory, tiny_bundle):
    with Server(tmp_path_factory.mktemp("console") / "data", bundle=tiny_bundle) as server:
        yield server


@pytest.fixture
def api(server):
    """The shared server, with an empty gallery, and no watch or retention."""
    server.client.put("/v1/retention", json={}).raise_for_status()
    for watch in server.client.get("/v1/watches").json()["watches"]:
        server.client.delete(f"/v1/watches/{watch['id']}?erase=true").raise_for_status()
    for camera in server.client.get("/v1/cameras").json()["cameras"]:
        server.client.delete(f"/v1/cameras/{quote(camera['name'], safe='')}").raise_for_status()
    return server.client


@pytest.fixture
def site(api):
    """Three people at the door, and an hour later at a camera whose name is markup."""
    for camera, name in enumerate(["door", CAMERA]):
        for person, label in enumerate([PERSON, "visitor-2", ""]):
            images = [picture(person, camera, shot) for shot in range(2)]
            time = START + 3600 * camera + person
            track = f"{TRACK}{person}-{next(PASSES)}"
            enrol(api, images, name, person=label, track=track, captured_at=time)
    return api


@pytest.fixture
def page(visit, server):
    with visit(server.url) as page:
        yield page
