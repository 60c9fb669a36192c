from contextlib import closing

import pytest

from app.clients.errors import SourceError
from app.clients.video.frames import Display, Frame
from app.clients.video.regions import Regions
from app.clients.video.track_file import TrackFile
from models.crops import Box

DISPLAY = Display((640, 480), Box(0, 0, 640, 480), (640, 480))
PLAIN = "1,7,11.2,21,30,60,1,-1,-1,-1\n2,7,13,21,30,60,-1,-1,-1,-1\n"
BOXES = [(1, "7", (10, 20, 40, 80)), (2, "7", (12, 20, 42, 80))]
CORNERS = "1,7,10,20,40,80\n2,7,12,20,42,80\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "gt.txt").write_bytes(text.encode())
        with closing(TrackFile(tmp_path / "gt.txt", DISPLAY, **options)) as file:
            read.summary = " ".join(file.summary())
            steps = file.steps([Frame(number, 0, None) for number in (1, 2)], Regions())
            return [(step.frame.number, *view[:2]) for step in steps for view in step.views]

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", "  "),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace("\n", ",,\r\n,,,,\r\n\r\n"),
        PLAIN.replace(",7,", ',"7.000e+00",'),
        PLAIN.replace(",-1,-1,-1\n", "\n"),
        PLAIN.replace(",-1,-1,-1\n", ",4.48,5.5,0\n"),
        "".join(reversed(PLAIN.splitlines(keepends=True))),
        "\ufeffDoor, 31 January 2027\n\nFrame,ID,bb_left,bb_top,bb_width,bb_height\n" + PLAIN,
        "# frame, id, bb_left, bb_top, bb_width, bb_height, conf, x, y, z\n" + PLAIN,
        "1 7 11 21 30 60 0 0 -1\n2 7 13 21 30 60 0 0 -1\n",
        "1 7 11 21 30 60 0 0 -1\n2 7 13 21 30 60 1 0 -1\n",
        "frame,id,x1,y1,x2,y2\n" + CORNERS,
        "frame,id,x_min,y_min,x_max,y_max\n" + CORNERS,
        "frame_id,track_id,bbox_x1,bbox_y1,bbox_x2,bbox_y2\n" + CORNERS,
        "frame,id,x_center,y_center,width,height\n1,7,25,50,30,60\n2,7,27,50,30,60\n",
        "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame\n"
        "10,20,40,80,0,0.9,7,1\n12,20,42,80,0,0.9,7,2\n1,1,90,40,2,0.9,8,2\n",
    ],
)
def test_spellings_of_one_file_agree(read, text):
    assert read(text) == BOXES


def test_corners_without_a_header_are_asked_about(read):
    walk = "1,7,10,20,40,80\n2,7,100,20,130,80\n"
    with pytest.raises(SourceError, match="--boxes corners"):
        read(walk)
    assert read(walk, layout="corners")[1] == (2, "7", (100, 20, 130, 80))


def test_frames_may_count_from_zero_and_ids_keep_all_their_bits(read):
    assert read("0,18446744073709551557,1,1,5,5", first_frame=0)[0][:2] == (
        1,
        "18446744073709551557",
    )


def tracks(read, *endings, **options):
    rows = [f"1,{track},9,9,5,5,{ending}\n" for track, ending in enumerate(endings, 1)]
    return "".join(track for _, track, _ in read("".join(rows), **options))


def test_what_is_not_a_pedestrian_is_dropped_and_counted(read):
    assert tracks(read, "1,1,0.8", "0,1,1", "0,7,1") == "1"
    assert "Leaving out 2 rows with confidence 0" in read.summary
    assert tracks(read, "0.9,2,0", "0.9,0,1") == "2"
    assert "Leaving out 1 rows of the class 2" in read.summary
    assert read(PLAIN + "2,-1,9,9,5,5,1,-1,-1,-1") == BOXES
    assert "Leaving out 1 rows with no id" in read.summary


@pytest.mark.parametrize("classes", [("1,1,1", "1,2,1"), ("0.9,0,1", "0.9,1,2"), ("1,3", "1,2")])
def test_a_class_that_could_mean_two_things_is_asked_for(read, classes):
    with pytest.raises(SourceError, match="--class"):
        tracks(read, *classes)
    assert tracks(read, *classes, classes=[classes[1].split(",")[1]]) == "2"
    assert tracks(read, *classes, classes=["all"]) == "12"


def test_cvat_names_its_classes_beside_the_rows(read, tmp_path):
    (tmp_path / "labels.txt").write_text("car\nPerson\n")
    assert tracks(read, "1,1,1.0", "1,2,1.0") == "2"
    assert "Leaving out 1 rows of the class car" in read.summary
    with pytest.raises(SourceError, match="the classes car;"):
        tracks(read, "1,1,1.0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,id\n", "has no rows"),
        ("0" + PLAIN[1:], "line 1: .* --first-frame 0"),
        (PLAIN.replace(",7,", ",-1,"), "line 1: .* detections"),
        (PLAIN.replace("2,7", "2,7.5"), "line 2: the id '7.5' is not a whole number"),
        (PLAIN.replace("2,7", "1,7"), "line 2: track 7 has a second box in one frame"),
        (PLAIN.replace("13", "nan"), "line 2: the left 'nan'"),
        (PLAIN.replace("13", "13,5"), "line 2: 11 columns"),
        ("1;7;1.013;21;30,5;60", "line 1: the width '30,5'"),
        (PLAIN + "3,7,1", "line 3: expected at least"),
        (PLAIN.replace("-1\n", '"-1\n', 1), "check its quotes"),
        ("frame,id,x_min,y_min,across,down\n" + PLAIN, "line 1: .* only part of a box"),
        ("time,id,left,top,width,height\n" + PLAIN, "line 1: the columns must include frame"),
        ("1,7,0.5,0.5,0.1,0.3\n", "fractions"),
        ("1,7,9,9,5,5,0,1,1\n", "no row is left to enrol .1 with confidence 0"),
    ],
)
def test_faults_name_their_cause(read, text, cause):
    with pytest.raises(SourceError, match=cause):
        read(text)
