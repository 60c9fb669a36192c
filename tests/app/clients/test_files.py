import json
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image

from app.cli.answers import print_table
from app.schemas import Answer
from offline.datasets.drawn import draw_person, write_people
from tests.app.calls import encode, picture
from tests.app.clients.processes import RESIGHT, best_match, environment, resight
from tests.app.clients.stand_in import StandIn, answer, sighting


def test_folders_are_enrolled_once_and_found_from_the_other_camera(
    tmp_path, url, gallery, door, yard
):
    write_people(tmp_path / "shop", range(4), [door, yard])
    run = resight("enrol", tmp_path / "shop", RESIGHT_URL=url)
    assert (run.returncode, run.stdout) == (0, "Enrolled 8 of 8 images; skipped 0.\n")
    before = gallery()

    shutil.move(tmp_path / "shop", tmp_path / "moved")
    assert resight("enrol", tmp_path / "moved", "--url", url).returncode == 0
    assert gallery() == before

    match = best_match(
        url,
        tmp_path / "moved" / "002" / door / "0.png",
        "--cameras",
        yard,
        "--false-match-rate",
        0.01,
    )
    assert (match["person"], match["camera"]) == ("002", yard)


def test_every_skip_is_listed_with_its_cause(tmp_path, server, url, gallery, door):
    (tmp_path / "erased.png").write_bytes(picture(9))
    resight("enrol", tmp_path, "--camera", door, "--url", url)
    server.http.delete(f"/v1/sightings/{gallery()[0]['id']}")
    files = {"a.png": picture(1), "b.png": picture(1), "c\x1b[2J.jpg": b"text", "d.png": picture(2)}
    for name, content in {**files, "cut.png": picture(3)[:200], "notes.txt": b""}.items():
        (tmp_path / name).write_bytes(content)

    run = resight("enrol", tmp_path, "--camera", door, "--url", url)

    assert (run.returncode, run.stdout) == (1, "Enrolled 2 of 6 images; skipped 4.\n")
    assert f"b.png: it is a copy of {tmp_path}/a.png" in run.stderr
    assert r"c\x1b[2J.jpg: not a JPEG" in run.stderr
    assert "cut.png: the image is damaged" in run.stderr
    assert "erased.png: it was enrolled before and then erased" in run.stderr
    assert [each["person"] for each in gallery()] == [None, None]


def test_a_blank_image_is_enrolled_with_a_warning(tmp_path, url, door):
    (tmp_path / "a.png").write_bytes(picture(1))
    (tmp_path / "b.png").write_bytes(encode(Image.new("RGB", (64, 128))))
    run = resight("enrol", tmp_path, "--camera", door, "--url", url)
    assert (run.returncode, run.stdout) == (0, "Enrolled 2 of 2 images; skipped 0.\n")
    assert f"Warning: {tmp_path}/b.png is blank" in run.stderr


def test_an_import_without_a_key_says_where_to_put_one(tmp_path, url, gallery, door):
    (tmp_path / "a.png").write_bytes(picture(1))
    run = resight("enrol", tmp_path, "--camera", door, "--url", url, RESIGHT_KEY="")
    assert (run.returncode, gallery()) == (1, [])
    assert "set RESIGHT_KEY" in run.stderr


def test_a_spreadsheet_gives_tracks_times_and_boxes(tmp_path, url, gallery, api, door):
    (tmp_path / "frames").mkdir()
    frame = np.hstack([draw_person(1), draw_person(2)])
    (tmp_path / "frames" / "1.png").write_bytes(encode(frame))
    camera, manifest = f"{door}/../a?b#c", tmp_path / "day.csv"
    text = (
        "\ufeffMonday;;\r\nPath;Person;Track;Captured At;X1;Y1;X2;Y2;Notes\r\n"
        "frames\\1.png;Zoë;7;31.01.2027 09:00;0;0;64,0;128;\r\n;;;\r\n"
        "frames\\1.png;;8;31.01.2027 09:01;64;0;128;128;\r\n"
        "frames\\2.png;;9;;;;;;\r\n"
    )
    manifest.write_text(text, encoding="utf-8")
    options = ["--camera", camera, "--timezone", "Europe/Berlin", "--url", url]

    run = resight("enrol", manifest, *options)

    assert run.returncode == 1
    assert "Ignoring columns: Notes" in run.stderr
    assert "line 6: there is no file" in run.stderr
    first, second = gallery()
    assert (first["camera"], first["person"], first["track"]) == (camera, "Zoë", "7")
    assert (second["person"], second["captured_at"]) == (None, "2027-01-31T08:01:00Z")
    assert best_match(url, tmp_path / "frames/1.png", "--box", "64,0,128,128") == second

    manifest.write_text(text.replace("Zoë", "Ann"), encoding="utf-8")
    assert "with the person Zoë" in resight("enrol", manifest, *options).stderr
    assert gallery() == [first, second]


def test_an_import_that_is_told_to_wait_can_be_interrupted(tmp_path):
    (tmp_path / "a.png").write_bytes(picture(1))
    asked = threading.Event()

    def busy(*_):
        asked.set()
        return 429, b"", {"Retry-After": 500}

    with StandIn(busy) as server:
        command = [RESIGHT, "enrol", tmp_path, "--camera", "door", "--url", server.url]
        with subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            text=True,
            env=environment(),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            assert asked.wait(90)
            process.send_signal(signal.SIGINT)
            assert "Repeat the command" in process.communicate(timeout=90)[1]
    assert process.returncode == 130


def test_a_mistaken_import_is_taken_back_and_put_right(tmp_path, server, url, gallery, door):
    for number, name in enumerate(["kept/a.png", "shop/monday/a.png", "shop/monday/b.png"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(picture(number))
    resight("enrol", tmp_path / "kept", "--camera", door, "--url", url)
    enrol = ["enrol", tmp_path / "shop", "--camera", door, "--url", url]
    assert "People: monday." in resight(*enrol, "--dry-run").stderr
    assert len(gallery()) == 1
    resight(*enrol)

    assert resight(*enrol, "--undo", RESIGHT_KEY=server.admin).stdout == "Took back 2 sightings.\n"
    assert resight(*enrol, "--folders", "none").returncode == 0
    assert [each["person"] for each in gallery()] == [None] * 3


def test_a_search_is_shown_as_a_table_a_sheet_or_json(tmp_path):
    person = "[red]Zoë\x1b[2J"
    match = {"rank": 1, "sighting": sighting(17, person=person), "distance": 0.25}
    reply = answer([match | {"probability": 0.9}], "match", ["grey probe"])
    red = encode(Image.new("RGB", (64, 128), "red"))
    (tmp_path / "probe.png").write_bytes(picture(1))

    with StandIn(lambda method, *_: (200, reply if method == "POST" else red, {})) as server:
        search = ["search", tmp_path / "probe.png", "--url", server.url]
        run = resight(*search, "--sheet", tmp_path / "sheet.png", "--timezone", "Europe/Berlin")
        assert json.loads(resight(*search, "--json").stdout) == reply

    header, row, verdict = map(str.split, run.stdout.splitlines())
    assert header == ["Rank", "Sighting", "Camera", "Captured", "Person", "Distance", "Probability"]
    assert " ".join(row) == r"1 17 door 2027-01-01 10:00:00 CET [red]Zoë\x1b[2J 0.250 90%"
    assert verdict[0] == "Match:"
    assert "Warning: grey probe" in run.stderr
    pixels = np.asarray(Image.open(tmp_path / "sheet.png"))
    assert (pixels == (255, 0, 0)).all(axis=2).sum() == 128 * 256


@pytest.mark.parametrize(
    ("verdict", "probabilities", "words"),
    [
        ("match", [0.4], "Match:"),
        ("no_match", [0.5, 0.1], "Possible: judge by eye."),
        ("no_match", [0.49, 0.6], "No match stands out. The person may still be among the results"),
        ("uncalibrated", [None], "No verdict:"),
        ("uncalibrated", [], "No sightings to compare with."),
    ],
)
def test_a_verdict_is_put_into_words(capsys, verdict, probabilities, words):
    matches = [
        {"rank": rank, "sighting": sighting(rank), "distance": 0.25, "probability": probability}
        for rank, probability in enumerate(probabilities, 1)
    ]
    print_table(Answer(**answer(matches, verdict)), None)
    assert capsys.readouterr().out.splitlines()[-1].startswith(words)


def test_a_refused_search_names_the_file(tmp_path, url):
    (tmp_path / "notes.txt").write_text("text")
    run = resight("search", tmp_path / "notes.txt", "--url", url)
    assert run.returncode == 1
    assert "notes.txt): not a JPEG" in run.stderr


def test_the_commands_load_only_what_they_need():
    check = (
        "import sys, app.cli; assert not {'numpy', 'httpx'} & set(sys.modules);"
        "import app.cli.listed_files, app.cli.recordings, app.cli.importing, app.cli.answers;"
        "assert not {'numba', 'scipy', 'av', 'aiomqtt', 'fastapi'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], env=environment()).returncode == 0
