import pytest

from offline.datasets.listing import list_images
from offline.errors import DatasetError
from tests.offline.datasets.layouts import MARKET


@pytest.fixture
def listed(tmp_path):
    def listed(names, inside=""):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return list_images(tmp_path / inside)

    return listed


def labels(listing):
    return [(image.person, image.camera) for image in listing.images]


def test_folders_give_as_many_labels_as_they_have_levels(listed):
    listing = listed(["0.JPG", "LICENSE", "ann/1.png", "bob/door/2.png", "bob/door/old/3.png"])

    assert labels(listing) == [(None, None), ("ann", None), ("bob", "door")]
    assert ["3.png: it lies deeper" in fault for fault in listing.faults] == [True]


def test_one_image_is_a_listing(listed):
    assert labels(listed(["0.jpg"], inside="0.jpg")) == [(None, None)]


def test_a_folder_without_images_is_refused(listed):
    with pytest.raises(DatasetError, match="holds no images"):
        listed(["notes.txt"])


def test_distractors_are_not_one_person(listed):
    assert labels(listed(MARKET))[:2] == [(None, "c1"), ("0001", "c1")]


def test_a_manifest_needs_only_paths_and_a_bad_row_spares_the_rest(listed, tmp_path):
    (tmp_path / "day.csv").write_text(
        'path,person,capturedAt,box,w\na.png,,noon,"[1, 2, 30, 60]",\nb.png\na.png,,,"9,9,3,6"\n'
    )
    listing = listed(["a.png"], inside="day.csv")

    (image,) = listing.images
    assert (image.person, image.captured_at, image.box) == (None, "noon", (1, 2, 30, 60))
    assert "line 3: there is no file" in listing.faults[0]
    assert "line 4: the box 9,9,3,6 encloses nothing" in listing.faults[1]
    assert listing.ignored_columns == ["w"]
