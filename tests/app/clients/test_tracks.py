import pytest

from app.clients.errors import SourceError
from app.clients.video.tracks import read_tracks

PLAIN = "1,7,11.2,21,30,60,1,-1,-1,-1\n2,7,13,21,30,60,-1,-1,-1,-1\n"


@pytest.fixture
def read(tmp_path):
    def read(text, first_frame=1):
        (tmp_path / "tracks.txt").write_bytes(text.encode())
        return [row[1:] for row in read_tracks(tmp_path / "tracks.txt", first_frame)]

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
        "\ufeffDoor, 31 January 2027\n\nFrame,ID,bb_left,bb_top,bb_width,bb_height\n" + PLAIN,
    ],
)
def test_spellings_of_one_file_agree(read, text):
    assert read(text) == [(1, "7", (10, 20, 40, 80), True), (2, "7", (12, 20, 42, 80), True)]


def test_frames_may_count_from_zero_and_ids_keep_all_their_bits(read):
    assert read("0,18446744073709551557,1,1,5,5", 0)[0][:2] == (1, "18446744073709551557")


def test_ground_truth_marks_what_is_not_a_pedestrian(read):
    rows = read("1,1,1,1,5,5,1,1,0.8\n1,2,1,1,5,5,0,1,1\n1,3,1,1,5,5,1,7,1\n1,4,1,1,5,5,0.9,0,3")
    assert [wanted for *_, wanted in rows] == [True, False, False, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,id\n", "has no rows"),
        ("0" + PLAIN[1:], "line 1: .* --first-frame 0"),
        (PLAIN.replace(",7,", ",-1,"), "line 1: .* detections"),
        (PLAIN.replace("2,7", "2,7.5"), "line 2: the id '7.5' is not a whole number"),
        (PLAIN.replace("13", "nan"), "line 2: the left 'nan'"),
        (PLAIN.replace("13", "13,5"), "line 2: 11 columns"),
        (PLAIN + "3,7,1", "line 3: expected at least"),
        (PLAIN.replace("-1\n", '"-1\n', 1), "check its quotes"),
        ("frame,id,x1,y1,x2,y2\n" + PLAIN, "line 1: the columns must be"),
    ],
)
def test_faults_name_their_line(read, text, cause):
    with pytest.raises(SourceError, match=cause):
        read(text)
