from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from app.cli.recordings import list_origins, of_camera
from app.clients.errors import SourceError
from app.clients.times import TimeReader
from app.clients.video.file_names import time_in_name

NINE = datetime(2027, 1, 31, 9, tzinfo=UTC)
BERLIN = TimeReader(ZoneInfo("Europe/Berlin"))
FRIGATE = "recordings/2027-01-31/09/front/00.00.mp4"


@pytest.mark.parametrize(
    "name",
    [
        "door_20270131_100000",
        "VID_20270131_100000_001",
        "ch01_20270131100000_20270131103000",
        "cam1.20270131_090000Z",
        "front@20270131090000+0000",
        "2027-01-31 10.00.00",
        "2027_0131_100000_001F",
        "2027-1-31_10-00-00-front",
        "WIN_20270131_10_00_00_Pro",
        "vlc-record-2027-01-31-10h00m00s-rtsp___a",
        "2027年01月31日10时00分00秒",
        "door 2027-01-31T09-00-00Z",
        "door_2027-01-31T09-00-00-000Z",
        "door_2027-01-31T09:00:00.000Z",
        "20270131T0900Z",
        "20270131T110000+0200",
        "20270131T110000+02",
        "20270131_110000_+0200",
        "20270131_040000 -0500",
        "20270131_053000_-0330",
        "20270131T143000+05_30",
        "2027-01-31T11-00-00+02-00",
        "2027-01-31T04-00-00-05-00",
        "2027-01-31T04:00:00.000-05:00",
        "20270131T040000-0500_door",
        "20270131T053000-0330",
        "20270131_010000-0800",
        "20270131_090000_UTC",
        "20270131_090000 (utc)",
        "20270131_110000 UTC+2",
        "20270131_040000_GMT-0500",
        "20270131_143000_UTC+05.30",
        "20270131_100000_CET",
        "20270131-100000-1030",
        "20270131-100000-103000",
        "20270131-100000-0001",
        "20270131100000-01",
        "Kamera am Tor 20270131_100000",
        "GMT20270131-090000_Recording_640x360",
        "PXL_20270131_090000000.TS",
        "Recording 2027-01-31 at 10.00.00 AM",
        "Screen Recording 2027-01-31 at 10.00.00\u202fa.m.",
        "Bildschirmaufnahme 2027-01-31 um 10.00.00",
        "WhatsApp Video 2027-01-31 at 10.00.00 (1)",
        "Front Door 1-31-2027, 11.00.00am GMT+2 - 1-31-2027, 11.01.00am GMT+2",
        "Door 1-31-2027, 6.00.00pm GMT+9",
        "2027-01-31_12-00-00_AM_UTC-9",
        "ScreenRecording_01-31-2027 10-00-00_1",
        "31.01.2027 10.00",
        "Jan 31, 2027 10.00.00",
        "CAM_20270131_100000_FRONT",
        "1801386000",
        "1801386000000",
    ],
)
def test_a_name_gives_the_start(name):
    assert time_in_name(name, BERLIN) == NINE


@pytest.mark.parametrize(
    ("name", "later"),
    [
        ("2027-01-31 at 10.00.00\u202fPM", timedelta(hours=12)),
        ("2027-01-31_10-00-00_pm", timedelta(hours=12)),
        ("2027-01-31 a las 10.00.00 p.\u00a0m.", timedelta(hours=12)),
        ("20270131_100000PM_door", timedelta(hours=12)),
        ("192.168.1.64_01_20270131100000250", timedelta(seconds=0.25)),
        ("2027-01-31_10-00-00-250000", timedelta(seconds=0.25)),
        ("20270131T090000.25Z", timedelta(seconds=0.25)),
    ],
)
def test_a_name_is_read_to_its_end(name, later):
    assert time_in_name(name, BERLIN) == NINE + later


@pytest.mark.parametrize(
    "name",
    [
        "20270131",
        "20270131_0001",
        "2027-01-31_01_02",
        "20270131_01_0900",
        "VID-20270131-WA0001",
        "270131_100000_001_FH",
        "31012027_100000",
        "20271331_100000",
        "20270131_250000",
        "20270131_100000_EST",
        "20270131_100000 -05",
        "20270131T100000m0500",
        "20270131_100000_America-New_York",
        "20270131_1000001234",
        "20270131-090000-1000",
        "2027-01-31T04:00:00-05",
        "2027-01-31T04-00-00-05",
        "2027-01-31T04-00-00-05-00-01",
        "2027-01-31 12.00.00-12.15.00 AM",
        "20270131T100000+2500",
        "20270131_090000-091500Z",
        "20270131090000_20270131093000_UTC",
        "2027-01-31 9.00.00-9.15.00 PM",
        "2027-01-31 오후 9.00.00",
        "2027-01-31 um 9.00.00 nachm.",
        "2027-01-31 15.00.00 AM",
        "export_20270201120000_from_20270131090000",
        "RPReplay_Final1801386000",
        "1000012345",
    ],
)
def test_a_name_that_is_in_doubt_is_not_read(name):
    assert time_in_name(name, BERLIN) is None


@pytest.mark.parametrize(
    ("name", "option"),
    [("20270131_100000", "--timezone"), ("01-02-2027 10.00.00Z", "--date-order")],
)
def test_an_option_that_a_name_needs_is_asked_for(name, option):
    with pytest.raises(SourceError, match=option):
        time_in_name(name, TimeReader())


@pytest.fixture
def read(tmp_path):
    def read(*names, inside="", times=BERLIN, **options):
        files = [tmp_path / name for name in names]
        origins, read.faults = list_origins(tmp_path / inside, files, times, **options)
        return [(each.camera, each.start) for each in origins]

    return read


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        (FRIGATE, "front"),
        ("2027-01/31/10/front/00.00.mp4", "front"),
        ("Camera {1}/2027-01-31/10-00-00.mp4", "Camera {1}"),
        ("recordings/front/2027-01-31_10-00-00-000000.mp4", "front"),
        ("videos/a1b2/front/2027-01-31T10-00-00.mp4", "front"),
        ("front/20270131AM/front-20270131-100000-1801386000000-1.mp4", "front"),
        ("events/3/27/01/31/10/00/00/812-video.mp4", "3"),
        ("4K05/2027-01-31/001/dav/10/10.00.00-10.15.00[M][0@0][0].dav", "4K05 001"),
        ("2027-01-31/NVR_ch2_main_20270131100000_20270131103000.dav", "NVR_ch2"),
        ("2027/01/31/Front Door_00_20270131100000.mp4", "Front Door_00"),
    ],
)
def test_a_tree_gives_the_camera_and_the_time(read, name, camera):
    assert read(name) == [(camera, NINE)]


@pytest.mark.parametrize("depth", range(6))
def test_frigates_tree_is_in_utc_from_any_level(read, depth):
    inside = "/".join(FRIGATE.split("/")[:depth])
    assert read(FRIGATE, inside=inside, times=TimeReader()) == [("front", NINE)]
    assert read(FRIGATE, inside=inside, camera="front") == [("front", NINE)]
    with pytest.raises(SourceError, match="front, which contradicts --camera"):
        read(FRIGATE, inside=inside, camera="door")


def test_the_option_names_a_camera_that_its_tree_does_not(read):
    one, two = (f"NVR_ch{each}_main_20270131100000_20270131103000.dav" for each in (1, 2))
    assert read(one, camera="door") == [("door", NINE)]
    assert read("record/20270131/10/00.mp4", camera="door") == [("door", NINE)]
    assert read("Videos/2027-01-31/10-00-00.mp4", inside="Videos", camera="a") == [("a", NINE)]
    assert read(FRIGATE, camera="door", folders="none") == [("door", NINE)]
    with pytest.raises(SourceError, match="contradicts"):
        read(one, two, camera="door")


def test_the_user_can_say_which_folders_are_cameras(read, tmp_path):
    names = [f"site/{camera}/20270131_100000.mp4" for camera in ("yard", "door")]
    assert read(*names, folders="-/camera") == [("door", NINE), ("yard", NINE)]
    files = [tmp_path / name for name in names]
    assert of_camera(tmp_path, files, "yard", "-/camera") == files[:1]
    with pytest.raises(SourceError, match="--folders camera"):
        read(*names)


def test_a_file_with_no_camera_or_no_certain_time_spares_the_rest(read):
    assert read(FRIGATE, "exports/a.mp4", "yard/2027-10-31/02-30-00.mp4") == [("front", NINE)]
    assert "nothing names its camera" in read.faults[0].message
    assert "change of the clocks" in read.faults[1].message
