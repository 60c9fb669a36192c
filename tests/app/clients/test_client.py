import threading
from contextlib import closing

import pytest

from app.clients.client import Client
from app.clients.enrolment import BATCH_IMAGES, enrol_all
from app.clients.errors import SourceError, UnavailableError
from app.clients.uploads import Upload
from tests.app.clients.processes import free_port
from tests.app.clients.stand_in import StandIn, sighting

UPLOAD = Upload("a.png", b"pixels", "door", "a")
ENROLLED = 201, {"sightings": [sighting(condition="colour")], "warnings": []}, {}


def client_that_notes_its_pauses(url, key=None):
    client, pauses = Client(url, key), []
    client._closed.wait = pauses.append
    return closing(client), pauses


def test_retry_after_is_obeyed_and_the_key_is_sent():
    replies = [(429, b"", {"Retry-After": 7}), (503, b"", {"Retry-After": 3}), (502, b"", {})]
    keys = set()

    def answer(method, path, headers, body):
        keys.add(headers["Authorization"])
        assert b"pixels" in body
        return replies.pop(0) if replies else ENROLLED

    with StandIn(answer) as server:
        connection, pauses = client_that_notes_its_pauses(server.url, "secret")
        with connection as client:
            assert client.enrol([UPLOAD]).sightings[0].id == 1
    assert (pauses, keys) == ([7, 3, 0.5], {"Bearer secret"})


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {"detail": "no key"}, {}), "401: no key; set RESIGHT_KEY"),
        ((507, {"detail": "the disk is full\x1b"}, {}), r"507: the disk is full\\x1b"),
        ((429, {"detail": "busy"}, {"Retry-After": 100}), "429: busy"),
        ((200, b"<html>", {}), "does not answer like Resight"),
    ],
)
def test_a_fault_of_the_server_stops_an_import_with_its_cause(reply, cause):
    with StandIn(lambda *_: reply) as server:
        connection, _ = client_that_notes_its_pauses(server.url)
        with connection as client, pytest.raises(UnavailableError, match=cause):
            list(enrol_all(client, [UPLOAD], jobs=2))


def test_only_a_server_that_has_answered_is_waited_for():
    connection, pauses = client_that_notes_its_pauses(f"http://127.0.0.1:{free_port()}")
    with connection as client, pytest.raises(UnavailableError, match="cannot reach"):
        client.enrol([UPLOAD])
    assert not pauses

    with StandIn(lambda *_: ENROLLED) as server, closing(Client(server.url)) as client:
        client.enrol([UPLOAD])
        server.stop()
        client._closed.wait = lambda _: server.start()
        assert client.enrol([UPLOAD]).sightings[0].id == 1


def test_batches_overlap_and_the_source_is_read_only_a_little_ahead():
    together, read = threading.Barrier(3), []

    def answer(*_):
        together.wait(60)
        return 201, {"sightings": [sighting()] * BATCH_IMAGES, "warnings": []}, {}

    def uploads():
        for number in range(12 * BATCH_IMAGES):
            read.append(number)
            yield UPLOAD

    with StandIn(answer) as server, closing(Client(server.url)) as client:
        outcomes = enrol_all(client, uploads(), jobs=3)
        next(outcomes)
        assert len(read) <= 4 * BATCH_IMAGES
        assert 1 + len(list(outcomes)) == len(read) == 12 * BATCH_IMAGES


@pytest.mark.parametrize(
    ("url", "key", "cause"),
    [
        ("localhost:8000", None, "starts with http"),
        ("http://localhost:port", None, "is not a URL"),
        ("http://localhost", "two\nlines", "RESIGHT_KEY holds"),
    ],
)
def test_bad_settings_are_named(url, key, cause):
    with pytest.raises(SourceError, match=cause):
        Client(url, key)
