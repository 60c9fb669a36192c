import asyncio
import shutil
import ssl
import subprocess
import time
from contextlib import closing, nullcontext
from datetime import timedelta

import aiomqtt
import pytest

from app.clients.client import Client
from app.clients.errors import SourceError, UnavailableError
from app.clients.frigate.api import PAGE, Frigate, next_page
from app.clients.frigate.bridge import Bridge, Broker
from app.clients.frigate.events import Message
from app.clients.frigate.inbox import Inbox
from app.clients.frigate.matcher import Matcher
from models.crops import Box, decode
from tests.app.clients.fake_frigate import (
    BOX,
    CRASH,
    FORBIDDEN,
    LOGIN,
    NOT_FOUND,
    WEB_PAGE,
    WRONG_SCHEME,
    FakeFrigate,
)
from tests.app.clients.stand_in import StandIn, answer, sighting


def event_of(message):
    return Message.model_validate(message).after.event()


def connect(frigate, user=None, password="", certificate=None):
    return closing(Frigate(frigate.url, user, password, certificate))


@pytest.mark.parametrize("version", ["0.16", "0.17", "0.18"])
def test_announced_and_listed_events_give_the_same_exact_crop(version, api, door):
    with FakeFrigate(version) as fake, connect(fake) as frigate:
        announced = event_of(fake.see(4, door, ago=10, sub_label="Ann"))
        matcher = Matcher(frigate, api, 5, None, read_names=True, write_names=False)
        live, again = matcher.match(announced), matcher.match(frigate.people(0)[0].event())

    assert (live.event, live.person, live.backfilled) == (announced.id, "Ann", False)
    assert (again.sighting, again.backfilled) == (live.sighting, True)
    assert (
        decode(api.crop(live.sighting)) == decode(fake.snapshots[announced.id], Box(*BOX))
    ).all()
    assert live.captured_at.timestamp() == pytest.approx(announced.start_time + 1, abs=1e-3)


def test_only_earlier_events_within_the_window_are_matches(api, door):
    with FakeFrigate() as fake, connect(fake) as frigate:
        matcher = Matcher(frigate, api, 5, timedelta(hours=1), False, False)
        events = [event_of(fake.see(1, door, ago, sub_label="Ann")) for ago in (9000, 600, 10, 60)]
        *_, late = map(matcher.match, events)
    assert [(each.event, each.person) for each in late.matches] == [(events[1].id, None)]


@pytest.mark.parametrize(
    ("change", "written"),
    [
        ({}, True),
        ({"opted_in": False}, False),
        ({"verdict": "uncalibrated"}, False),
        ({"verdict": "no_match"}, False),
        ({"person": None}, False),
        ({"person": "x" * 101}, False),
        ({"named_since": "Bob"}, False),
        ({"admin": False}, False),
    ],
)
def test_a_name_is_written_only_for_a_calibrated_match_with_a_person(change, written):
    case = {"opted_in": True, "verdict": "match", "person": "Ann", "admin": True} | change
    match = {"rank": 1, "sighting": sighting(person=case["person"]), "distance": 0.1}
    reply = {
        "sightings": [sighting(2)],
        **answer([match | {"probability": 0.9}], case["verdict"]),
    }
    with (
        FakeFrigate() as fake,
        connect(fake) as frigate,
        StandIn(lambda *_: (200, reply, {})) as server,
        closing(Client(server.url)) as client,
    ):
        event, fake.admin = event_of(fake.see(1, "door", ago=10)), case["admin"]
        fake.events[event.id]["sub_label"] = case.get("named_since")
        report = Matcher(frigate, client, 5, None, False, case["opted_in"]).match(event)

    assert report.verdict == case["verdict"]
    assert fake.named == ([(event.id, "Ann", 0.9)] if written else [])


def test_a_token_is_fetched_and_renewed():
    with FakeFrigate(login=True) as fake, connect(fake, **LOGIN) as frigate:
        assert frigate.people(0) == []
        fake.token = "another"
        assert frigate.people(0) == []
        for login, cause in [((), "give --frigate-user"), (("resight", "no"), "401 to the login")]:
            with connect(fake, *login) as refused, pytest.raises(UnavailableError, match=cause):
                refused.people(0)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_self_signed_certificate_is_trusted_only_when_given(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["openssl", "req", "-new", "-newkey", "rsa:2048", "-nodes", "-x509", "-subj", "/CN=*"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with FakeFrigate(tls=tls) as fake:
        with connect(fake, certificate=certificate) as frigate:
            assert frigate.people(0) == []
        with connect(fake) as frigate, pytest.raises(UnavailableError, match="CERTIFICATE"):
            frigate.people(0)


def test_paging_keeps_people_who_entered_in_the_same_frame():
    with FakeFrigate() as fake, connect(fake) as frigate:
        model = fake.events.pop(fake.see(1, "door", ago=0)["after"]["id"])
        for number in range(2 * PAGE + 5):
            fake.events[number] = model | {"id": str(number), "start_time": 1.8e9 + number // 3}
        after, seen = 0, set()
        while after is not None:
            page = frigate.people(after)
            seen |= {stored.id for stored in page}
            after = next_page(page, after)
    assert len(seen) == len(fake.events)


@pytest.mark.parametrize(
    ("reply", "everywhere", "kept"),
    [
        (WRONG_SCHEME, True, True),
        (WEB_PAGE, True, True),
        (FORBIDDEN, True, True),
        (NOT_FOUND, True, True),
        (FORBIDDEN, False, True),
        (CRASH, False, True),
        (NOT_FOUND, False, False),
    ],
)
def test_only_an_event_that_frigate_lacks_is_given_up(
    tmp_path, monkeypatch, reply, everywhere, kept
):
    with (
        FakeFrigate() as fake,
        connect(fake) as frigate,
        closing(Inbox(tmp_path / "state.db", timedelta(0))) as inbox,
    ):
        inbox.add(event := event_of(fake.see(1, "door", ago=10)))
        fake.snapshot_replies[event.id], fake.only_reply = reply, everywhere and reply
        bridge = Bridge(None, frigate, Matcher(frigate, None, 5, None, False, False), inbox, [])
        for _ in range(10):
            with (
                pytest.raises(UnavailableError, match="frigate-url")
                if everywhere
                else nullcontext()
            ):
                asyncio.run(bridge._handle(event, None))
        tomorrow = time.time() + 86400
        monkeypatch.setattr(time, "time", lambda: tomorrow)
        assert inbox.oldest_due() == (event if kept else None)


def test_an_event_on_which_resight_fails_steps_aside_and_is_kept(tmp_path, monkeypatch):
    with (
        FakeFrigate() as fake,
        connect(fake) as frigate,
        StandIn(lambda *_: (500, {"detail": "the server's log has the cause"}, {})) as resight,
        closing(Client(resight.url)) as client,
        closing(Inbox(tmp_path / "state.db", timedelta(0))) as inbox,
    ):
        failing, later = (event_of(fake.see(1, "door", ago)) for ago in (20, 10))
        inbox.add(failing), inbox.add(later)
        bridge = Bridge(None, frigate, Matcher(frigate, client, 5, None, False, False), inbox, [])
        for _ in range(10):
            asyncio.run(bridge._handle(failing, None))
        assert inbox.oldest_due() == later
        tomorrow = time.time() + 86400
        monkeypatch.setattr(time, "time", lambda: tomorrow)
        assert inbox.oldest_due() == failing


def test_a_listed_event_has_its_snapshots_time_and_a_malformed_one_spoils_no_page():
    with FakeFrigate() as fake, connect(fake) as frigate:
        fake.see(1, "door", ago=20, data=None, has_snapshot="perhaps")
        announced = event_of(fake.see(1, "door", ago=10))
        assert frigate.people(0)[1].event().frame_time == announced.frame_time is not None


def test_a_refused_subscription_is_not_taken_for_listening():
    async def refuse(reader, writer):
        await reader.read(1024)
        writer.write(bytes([0x20, 2, 0, 0]))  # CONNACK.
        request = await reader.read(1024)
        writer.write(bytes([0x90, 3, *request[2:4], 0x80]))  # SUBACK, with a failure.
        await reader.read(1024)
        writer.close()

    async def subscribe():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
            url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            broker = Broker(url, None, None, "frigate", "matches", "alerts")
            async with broker.connect() as mqtt:
                await broker.subscribe(mqtt)

    with pytest.raises(aiomqtt.MqttError, match="refuses a subscription to frigate/events"):
        asyncio.run(subscribe())


def test_an_event_without_a_snapshot_steps_aside(tmp_path):
    fake = FakeFrigate()
    first, second = (event_of(fake.see(1, "door", ago)) for ago in (20, 10))
    with closing(Inbox(tmp_path / "state.db", timedelta(hours=2))) as inbox:
        inbox.add(second)
        inbox.add(first)
        assert inbox.oldest_due() == first
        assert [inbox.postpone(first) for _ in range(6)] == [False] * 5 + [True]
        assert inbox.oldest_due() == second
        horizon = inbox.horizon()
    with closing(Inbox(tmp_path / "state.db", timedelta(0))) as inbox:
        inbox.advance(0)
        assert (inbox.oldest_due(), inbox.horizon()) == (second, horizon)
        assert horizon <= time.time() - 7200


@pytest.mark.parametrize(
    ("url", "topic", "cause"),
    [
        ("broker:1883", "matches", "must be like mqtt://"),
        ("mqtt://broker:port", "matches", "must be like mqtt://"),
        ("mqtt://me:secret@broker", "matches", "--mqtt-user"),
        ("mqtt://broker", "resight/#", "cannot be a topic"),
    ],
)
def test_bad_broker_settings_are_named(url, topic, cause):
    with pytest.raises(SourceError, match=cause):
        Broker(url, None, None, "frigate", topic, "alerts")
