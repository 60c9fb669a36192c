"""Input past a limit, and any input at all, against one real server under a memory cap."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import anyio
import psutil
import pytest
from PIL import Image
from starlette.exceptions import HTTPException

from app.api import capacity
from app.store import audit
from tests.app.calls import encode, enrol, eventually, picture, post, refusal, search, try_enrol
from tests.harness.server import Server

BODY, QUEUE = 4_000_000, 6
ENROL = "/v1/cameras/door/sightings"


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_bundle):
    data = tmp_path_factory.mktemp("limits") / "data"
    with Server(data, bundle=tiny_bundle, max_body_bytes=BODY, max_queued=QUEUE) as server:
        enrol(server.client, [picture(person) for person in range(32)])
        cap = server.process.memory_info().data + 600 * 2**20
        server.process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        yield server


@contextmanager
def begun(server, length, sent=0):
    """An enrolment whose body never ends. Yields the first status that the server sends."""
    with socket.create_connection(("127.0.0.1", server.client.base_url.port)) as connection:
        connection.sendall(
            f"POST {ENROL} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        status = int(connection.recv(4096).split()[1])
        head = b'--x\r\nContent-Disposition: form-data; name="images"; filename="a"\r\n\r\n'
        connection.sendall(head.ljust(sent)[:sent])
        yield status


def test_a_long_body_is_refused_whether_declared_or_streamed(server):
    with begun(server, 10**12) as status:
        assert status == 413
    assert f"{BODY:,} bytes" in refusal(try_enrol(server.client, [bytes(BODY)]), 413)
    streamed = server.client.patch("/v1/sightings/1", content=iter([b" " * 600_000] * 2))
    assert "1,048,576 bytes" in refusal(streamed, 413)


def test_a_busy_server_says_when_to_return_and_still_searches(server):
    with ExitStack() as stalled:
        assert {stalled.enter_context(begun(server, 100)) for _ in range(QUEUE)} == {100}
        reply = try_enrol(server.client, [picture(1)] * 20)
        assert "in progress" in refusal(reply, 503)
        assert reply.headers["retry-after"] == "1"
        assert search(server.client, sighting=1)["fused"]["matches"]
    eventually(lambda: try_enrol(server.client, [picture(1)] * 20).is_success)


@pytest.mark.parametrize("sent", [0, BODY - 1])
def test_stalled_uploads_hold_only_what_they_sent_and_starve_no_search(server, sent):
    def large_upload():
        with begun(server, BODY) as status:
            return status

    with begun(server, BODY, sent), begun(server, BODY, sent):
        eventually(lambda: large_upload() == (503 if sent else 100))
        assert search(server.client, [picture(1)])["fused"]["matches"]
    eventually(lambda: large_upload() == 100)


def test_a_body_that_stalls_is_given_up(monkeypatch):
    async def read(_, receive, __):
        await receive()

    monkeypatch.setattr(capacity, "STALL_SECONDS", 0.01)
    request = {"type": "http", "headers": []}
    with pytest.raises(HTTPException, match="408"):
        anyio.run(capacity.BodyLimit(read, BODY), request, anyio.sleep_forever, None)


def test_pixels_are_refused_before_they_are_decoded(server):
    huge = encode(Image.new("1", (13_000, 13_000)))

    def send(number):
        return try_enrol(server.client, [huge + bytes([number, n]) for n in range(20)])

    with ThreadPoolExecutor(QUEUE - 2) as pool:
        assert all("pixels" in refusal(reply, 413) for reply in pool.map(send, range(12)))


def test_many_large_frames_are_not_held_at_once(server):
    frame = encode(Image.new("RGB", (4000, 3000), "teal"), "JPEG", optimize=True)
    frames = [frame + bytes([number]) for number in range(24)]  # 1.1 GB once decoded.
    assert len(enrol(server.client, frames, box="0,0,100,200")) == len(frames)


def test_no_generated_request_gives_a_server_error(server, tmp_path):
    options = "--checks not_a_server_error --max-examples 12 --seed 1 --phases examples,fuzzing"
    options += " --exclude-operation-id stream_alerts"  # It has no end.
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    run = subprocess.run([*command, *options.split()], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert '"route": "set_retention"' in server.log.read_text()


def test_a_search_that_cannot_be_audited_is_refused(client, monkeypatch):
    monkeypatch.setattr(audit, "MAX_UNWRITTEN_EVENTS", 0)
    assert "audit log" in refusal(post(client, "/v1/search", [picture(1)]), 507)
