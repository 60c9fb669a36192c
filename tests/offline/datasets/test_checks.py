import hashlib

import numpy as np
import pytest
from PIL import Image

from offline.datasets import (
    check_copies,
    check_readable,
    check_trainable,
    load_dataset,
    make_splits,
)
from offline.datasets.drawn import draw_person, write_people
from offline.errors import DatasetError


def test_digests_follow_the_pixels_and_not_the_file(tmp_path):
    write_people(tmp_path, range(2), ["door"])
    Image.fromarray(draw_person(0)).save(tmp_path / "001" / "door" / "copy.bmp")

    original, other, copy = check_readable(load_dataset(tmp_path).samples)

    assert original == copy == int(hashlib.sha256(draw_person(0).tobytes()).hexdigest()[:15], 16)
    assert other != original


def test_unreadable_files_are_reported_together(lay_out, tmp_path):
    write_people(tmp_path, [0], ["door"])
    samples = lay_out([f"bad/door/{number:02d}.png" for number in range(12)]).samples
    samples[1].path.unlink()

    with pytest.raises(DatasetError) as caught:
        check_readable(samples)

    heading, missing, empty, *_, last = lines = str(caught.value).splitlines()
    assert heading == "12 of 13 files cannot be read:"
    assert missing.endswith("00.png: No such file or directory")
    assert empty.endswith("01.png: not a JPEG, PNG, WebP or BMP image")
    assert (len(lines), last.strip()) == (12, "and 2 more")


def crops(people, shots):
    return [f"{person}/{shot}.png" for person in people for shot in shots]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (crops("a", ["door/0", "yard/0"]), "only one person"),
        (crops("abcde", ["door/0"]), "no pairs .* two crops each"),
        (crops("abcd", ["door/0", "door/1"]) + crops("e", ["yard/0"]), "no pairs .* different"),
        (crops("abcde", ["door/0"]) + crops("abc", ["yard/0"]), "only 3 people of the 5"),
    ],
)
def test_untrainable_data_is_refused_with_the_cause(lay_out, files, cause):
    dataset = lay_out(files)
    with pytest.raises(DatasetError, match=cause):
        check_trainable(dataset, dataset.training)


@pytest.mark.parametrize("shots", [["door/0", "yard/0"], ["door/0", "door/1"]])
def test_four_people_with_pairs_are_just_enough(lay_out, shots):
    dataset = lay_out(crops("abcd", shots))
    check_trainable(dataset, dataset.training)
    with pytest.raises(DatasetError, match="at least 4 people"):
        check_trainable(dataset, dataset.training[1:])
    with pytest.raises(DatasetError, match="no images"):
        check_trainable(dataset, dataset.training[:0])


def test_a_probes_copy_is_refused_only_where_it_would_count(lay_out):
    gallery = ["bounding_box_test/9001_c1_a.jpg", "bounding_box_test/9001_c2_a.jpg"]
    dataset = lay_out([*gallery, "query/9001_c1_a.jpg"])
    (split,) = make_splits(dataset)
    check_copies(dataset, split, np.array([5, 6, 5]))
    with pytest.raises(DatasetError, match=r"1 of 1 probes have a copy.*9001_c2_a"):
        check_copies(dataset, split, np.array([5, 6, 6]))
