import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from tests.app.calls import enrol, eventually, picture
from tests.app.clients.fake_frigate import CRASH, LOGIN, FakeFrigate
from tests.app.clients.mosquitto import PASSWORD, USER, Mosquitto
from tests.app.clients.processes import RESIGHT, Daemon, best_match


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def frigate():
    with FakeFrigate(login=True) as frigate:
        yield frigate


@pytest.fixture
def bridge(tmp_path, url, broker, frigate, door, yard):
    """Running, and past its first backfill, which found one event."""
    past = frigate.see(0, door, ago=5000)
    frigate.see(9, door, ago=25 * 3600)
    options = ["--frigate-url", frigate.url, "--mqtt-url", broker.url, "--url", url]
    with Daemon(
        [RESIGHT, "frigate", *options, "--state", tmp_path / "state.db"],
        tmp_path / "bridge.log",
        lambda bridge: bridge.said("Listening"),
        RESIGHT_FRIGATE_USER=LOGIN["user"],
        RESIGHT_FRIGATE_PASSWORD=LOGIN["password"],
        RESIGHT_FRIGATE_CAMERAS=f"{door} {yard}",
        RESIGHT_MQTT_USER=USER,
        RESIGHT_MQTT_PASSWORD=PASSWORD,
    ) as bridge:
        assert broker.report_on(past)["backfilled"]
        yield bridge


def identity(message):
    return message["after"]["id"]


def test_a_track_lasts_as_long_as_its_event(bridge, broker, frigate, server, door):
    broker.send(message := frigate.see(1, door, ago=50))
    broker.report_on(message)
    backfilled, announced = server.http.get("/v1/tracks").json()["tracks"]
    for track in (backfilled, announced):
        event = frigate.events[track["track"]]
        ends = [
            datetime.fromisoformat(track[end]).timestamp() for end in ("first_seen", "last_seen")
        ]
        assert ends == pytest.approx([event["start_time"], event["end_time"]], abs=1e-3, rel=0)


def test_a_person_is_found_in_the_other_camera(tmp_path, bridge, broker, frigate, url, door, yard):
    earlier = [frigate.see(person, door, ago=100 - person) for person in (1, 2, 3)]
    again = frigate.see(2, yard, ago=10, view=1)
    for message in [*earlier, again]:
        broker.send(message)

    report = broker.report_on(again)
    assert (report["camera"], report["backfilled"]) == (yard, False)
    assert (report["verdict"], len(report["matches"])) == ("match", 4)
    assert report["matches"][0]["event"] == identity(earlier[1])
    assert frigate.named == []

    (tmp_path / "probe.png").write_bytes(picture(2, shot=1))
    assert best_match(url, tmp_path / "probe.png", "--cameras", yard)["key"] == identity(again)


def test_repeated_late_and_malformed_messages(bridge, broker, frigate, gallery, door):
    first, late, last = (frigate.see(1, door, ago) for ago in (50, 90, 10))
    broker.send(first)
    broker.report_on(first)
    changes = [{"id": "../config"}, {"start_time": 1e300}, {"snapshot": {"box": [1, 2]}}]
    malformed = [b"", b"\xff{", [], {"type": "end"}]
    malformed += [first | {"after": first["after"] | change} for change in changes]
    unwanted = [
        frigate.see(2, door, 40, label="car"),
        frigate.see(2, door, 40, has_snapshot=False),
        frigate.see(2, "street", 40),
        frigate.see(2, door, 40, end_time=None) | {"type": "update"},
    ]
    for message in [*malformed, *unwanted, first, first | {"type": "update"}, late, late, last]:
        broker.send(message)

    broker.report_on(last)
    events = [identity(message) for message in (first, late, last)]
    assert [report["event"] for report in broker.reports[1:]] == events
    assert [sighting["key"] for sighting in gallery()[1:]] == events
    assert identity(first) not in [match["event"] for match in broker.report_on(late)["matches"]]
    assert bridge.said("malformed message") == len(malformed)


def test_a_missing_snapshot_holds_nothing_up(bridge, broker, frigate, door):
    renamed, missing, damaged, sound = (frigate.see(1, door, ago) for ago in (40, 30, 20, 10))
    frigate.snapshot_replies[identity(renamed)] = CRASH
    snapshot = frigate.snapshots.pop(identity(missing))
    frigate.snapshots[identity(damaged)] = b"<html>"
    for message in (renamed, missing, damaged, sound):
        broker.send(message)

    broker.report_on(sound)
    assert len(broker.reports) == 2
    assert bridge.said("its snapshot is not an image")
    frigate.snapshots[identity(missing)] = snapshot
    assert not broker.report_on(missing)["backfilled"]


def test_what_was_missed_while_down_is_backfilled_once(bridge, broker, frigate, gallery, door):
    lingering = frigate.see(1, door, ago=4900, end_time=None)  # Older than sweeps look back.
    manual = frigate.see(2, door, ago=200)
    frigate.events[identity(manual)]["data"] = {"type": "api"}
    unannounced = frigate.see(3, door, ago=100)
    bridge.stop()
    bridge.start()
    bridge.says(f"{identity(unannounced)} is sighting")

    frigate.events[identity(lingering)]["end_time"] = lingering["after"]["start_time"] + 4890
    broker.send(b"online", "frigate/available")

    assert broker.report_on(lingering)["backfilled"]
    assert len(gallery()) == 3
    assert [report["event"] for report in broker.reports].count(identity(unannounced)) == 1


def test_restarts_of_the_broker_frigate_and_resight(bridge, broker, frigate, server, gallery, door):
    broker.stop()
    during_broker = frigate.see(1, door, ago=30)
    bridge.says("no connection to the broker")
    broker.start()
    broker.report_on(during_broker)

    frigate.stop()
    during_frigate, frigate.token = frigate.see(2, door, ago=20), None
    broker.send(during_frigate)
    bridge.says("cannot reach Frigate")
    frigate.start()
    broker.report_on(during_frigate)

    server.stop()
    during_resight = frigate.see(3, door, ago=10)
    broker.send(during_resight)
    server.start()
    assert len(broker.report_on(during_resight)["matches"]) == 3
    assert len(gallery()) == 4


def test_alerts_are_published_once_even_those_raised_while_down(
    tmp_path, bridge, broker, server, door
):
    def published():
        return [one["sighting"] for one in broker.reports if "alert" in one]

    def returns(hour):
        fields = {"person": "Ann\u2028Lee", "captured_at": f"2027-01-01T{hour}:00:00Z"}
        return enrol(server.http, [picture(1)], door, **fields)[0]["id"]

    returns(10)
    server.http.post("/v1/watches", data={"person": "Ann\u2028Lee"}).raise_for_status()
    bridge.says("Publishing alerts")
    first = returns(11)
    eventually(published)
    (alert,) = (one["alert"] for one in broker.reports if "alert" in one)
    with closing(sqlite3.connect(tmp_path / "state.db")) as state:  # Any sooner, a kill repeats it.
        eventually(lambda: state.execute("SELECT last FROM alerts").fetchall() == [(alert,)])
    bridge.stop()
    second = returns(12)
    bridge.start()
    eventually(lambda: second in published())
    assert published() == [first, second]
