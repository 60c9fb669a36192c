import pytest

from app.cli.listed_files import list_files, with_camera
from app.cli.recordings import find_recordings
from app.clients.times import TimeReader
from models.errors import ResightError
from tests.offline.datasets.layouts import MARKET


@pytest.fixture
def listed(tmp_path):
    def listed(names, inside="", camera="door", folders=None):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name)
        path = tmp_path / inside
        return with_camera(list_files(path, camera, TimeReader(), folders), path, camera)

    return listed


def labels(listing):
    return [(file.person, file.camera) for file in listing.files]


def test_folders_give_as_many_labels_as_they_have_levels(listed):
    names = [
        "0.JPG",
        "LICENSE",
        "ann/1.png",
        "bob/door/2.png",
        "bob/door/old/3.png",
        "unknown/4.png",
    ]
    listing = listed(names)

    assert labels(listing) == [(None, "door"), ("ann", "door"), ("bob", "door"), (None, "door")]
    assert ["3.png: it lies deeper" in fault.message for fault in listing.faults] == [True]
    assert listing.summary() == [
        "Reading folders as person/camera: 4 images, 0 with a time.",
        "People: ann, bob. Cameras: door. Tracks: 0.",
    ]


def test_one_image_is_a_listing(listed):
    assert labels(listed(["0.jpg"], inside="0.jpg")) == [(None, "door")]


def test_distractors_are_not_one_person(listed):
    assert labels(listed(MARKET, camera=None))[:2] == [(None, "c1"), ("0001", "c1")]


@pytest.mark.parametrize("name", ["0001_c1_f0000012.jpg", "10001_c1s1_000012_00.jpg"])
def test_the_parts_of_a_benchmark_are_not_people(listed, name):
    listing = listed([f"query/{name}", f"bounding_box_train/{name}"], camera=None)
    assert labels(listing) == [(name.split("_")[0], "c1")] * 2


@pytest.mark.parametrize("inside", ["", "predict", "predict/crops"])
def test_a_detectors_classes_are_not_people(listed, inside):
    crops = [f"predict/crops/{name}.jpg" for name in ("person/a", "person/b", "car/a")]
    listing = listed([*crops, "predict/annotated.jpg"], inside)
    assert labels(listing) == [(None, "door")] * 2
    assert [file.path.parent.name for file in listing.files] == ["person"] * 2
    assert "not crops of people" in listing.summary()[-1]


@pytest.mark.parametrize("inside", ["", "crops", "crops/{}"])
@pytest.mark.parametrize("kind", ["0", "person"])
def test_a_trackers_folders_are_tracks(listed, kind, inside):
    names = [f"crops/{kind}/{name}.jpg" for name in ("1/a", "1/b", "2/a")]
    listing = listed(names, inside.format(kind))
    assert labels(listing) == [(None, "door")] * 3
    one, same, other = (file.track for file in listing.files)
    assert (one, one[:2], other[:2]) == (same, "1@", "2@")


def test_two_runs_of_a_tracker_share_no_track(listed):
    listing = listed(["a/crops/0/1/a.jpg", "b/crops/0/1/a.jpg"])
    assert len({file.track for file in listing.files}) == 2


def test_numbered_people_in_numbered_cameras_stay_people(listed):
    names = [f"crops/{person}/{camera}/a.jpg" for person in "01" for camera in "12"]
    assert labels(listed(names, "crops", None)) == [(p, c) for p in "01" for c in "12"]


@pytest.mark.parametrize(
    "folders",
    [
        "train",
        "images",
        "person",
        "2027-01-31",
        "2027/01",
        "cam1",
        "door",
        "track_12",
        "New folder (2)",
        "DCIM/100CANON",
        "ann/thumbnails",
        "ann/20270131",
        "0/7",
    ],
)
def test_a_folder_that_may_be_no_person_is_asked_about(listed, folders):
    with pytest.raises(ResightError, match="--folders"):
        listed([f"{folders}/a.jpg"])
    assert labels(listed([], folders="none")) == [(None, "door")]


@pytest.mark.parametrize("name", ["tracks/7/a.jpg", "out/0/7/a.jpg"])
def test_numbers_that_may_be_tracks_are_asked_about(listed, name):
    with pytest.raises(ResightError, match="looks like a"):
        listed([name], name.split("/")[0], camera=None)


def test_the_levels_can_be_stated(listed):
    (file,) = listed(["cam1/2027-01-31/7/a.jpg"], camera=None, folders="camera/-/track").files
    assert (file.person, file.camera, file.track[:2]) == (None, "cam1", "7@")


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        (["notes.txt"], {}, "holds no images"),
        (["ann/1.png", "bob/yard/2.png"], {}, "names the cameras yard; leave out --camera"),
        (["ann/1.png"], {"folders": "people"}, "--folders takes"),
        (["ann/1.png"], {"camera": None}, "names no camera"),
    ],
)
def test_a_folder_that_does_not_fit_the_options_is_refused(listed, names, options, cause):
    with pytest.raises(ResightError, match=cause):
        listed(names, **options)


def test_a_manifest_needs_only_paths_and_a_bad_row_spares_the_rest(listed, tmp_path):
    (tmp_path / "day.csv").write_text(
        'path,capturedAt,box,w\na.png,,"[1, 2, 30, 60]",\nb.png\na.png,,"9,9,3,6"\na.png,noon\n'
    )
    listing = listed(["a.png"], inside="day.csv")

    (file,) = listing.files
    assert (file.person, file.captured_at, file.box) == (None, None, (1, 2, 30, 60))
    assert "line 3: there is no file" in listing.faults[0].message
    assert "line 4: the box 9,9,3,6 encloses nothing" in listing.faults[1].message
    assert "line 5: 'noon' is not a time" in listing.faults[2].message
    assert listing.notes == ["Ignoring columns: w"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,camera\na.png,yard", "leave out --camera"),
        ("path,captured_at\na.png,2027-01-31 09:00", "line 2: .*--timezone"),
    ],
)
def test_a_wrong_option_stops_a_manifest_before_it_starts(listed, tmp_path, text, cause):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(ResightError, match=cause):
        listed(["a.png"], "m.csv")


def test_a_recorders_thumbnails_are_not_taken_for_crops(tmp_path):
    for name in ("a.MP4", "a.jpg"):
        (tmp_path / name).touch()
    with pytest.raises(ResightError, match="--only"):
        find_recordings(tmp_path, None, is_one=False)
    assert find_recordings(tmp_path, "videos", is_one=False) == [tmp_path / "a.MP4"]
    assert find_recordings(tmp_path, "images", is_one=False) == []
