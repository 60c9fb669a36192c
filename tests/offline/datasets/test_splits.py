import json

import numpy as np
import pytest

from offline.datasets import load_dataset, load_splits, make_splits, save_splits
from offline.errors import DatasetError
from tests.offline.datasets.layouts import CUHK, ETHZ, MARKET, VIPER, labels


def rows(splits):
    return [[part.tolist() for part in (s.train, s.probes, s.gallery)] for s in splits]


def test_the_training_people_are_a_seeded_half(lay_out):
    dataset = lay_out(VIPER)
    for number, split in enumerate(make_splits(dataset, count=3, seed=7)):
        trained = set(np.random.default_rng([7, number]).permutation(10)[:5])
        tested = [f"{person:03d}" for person in range(10) if person not in trained]

        assert set(dataset.people[split.train]) == trained
        assert labels(dataset, split.probes) == [(person, "cam_a") for person in tested]
        assert labels(dataset, split.gallery) == [(person, "cam_b") for person in tested]
        assert not split.same_camera_matches


def test_cuhk01_trains_on_every_shot_and_tests_on_a_random_one_per_camera(lay_out):
    dataset = lay_out(CUHK)
    splits = make_splits(dataset)

    assert {(len(s.train), len(s.probes), len(s.gallery)) for s in splits} == {(20, 6, 6)}
    assert {row % 4 for split in splits for row in split.probes} == {0, 1}
    assert {row % 4 for split in splits for row in split.gallery} == {2, 3}
    assert rows(make_splits(dataset, count=2)) == rows(splits[:2])


def test_market_has_its_authors_split_only(lay_out):
    assert rows(make_splits(lay_out(MARKET))) == [[[3, 4], [5], [0, 1, 2]]]


def test_ethz_matches_within_its_one_camera(lay_out):
    split = make_splits(lay_out(ETHZ))[0]
    assert (len(split.probes), len(split.gallery), split.same_camera_matches) == (3, 6, True)


def test_own_data_probes_once_per_person_from_their_first_camera(lay_out):
    shots = ("hall/0", "hall/1", "yard/0")
    files = [f"{person}/{shot}.png" for person in "abcde" for shot in shots]
    dataset = lay_out([*files, "a/door/0.png", "lone/yard/0.png"])
    first = dict.fromkeys("bcde", "hall") | {"a": "door", "lone": "yard"}
    probed = set()
    for split in make_splits(dataset):
        assert sorted([*split.train, *split.probes, *split.gallery]) == list(range(17))
        assert len(split.probes) == len(set(dataset.people[split.probes])) == 3
        probed |= set(labels(dataset, split.probes))

    assert probed == set(first.items())


@pytest.mark.parametrize(
    ("files", "cause"),
    [(["a/door/0.png", "b/door/0.png"], "empty gallery"), (MARKET[:-1], "no probes")],
)
def test_a_split_with_nothing_to_measure_is_refused(lay_out, files, cause):
    with pytest.raises(DatasetError, match=cause):
        make_splits(lay_out(files))


def test_saved_splits_fit_a_moved_copy(lay_out, tmp_path):
    dataset = lay_out([f"here/{file}" for file in CUHK], inside="here")
    splits = make_splits(dataset, count=3)
    save_splits(tmp_path / "splits.json", dataset, splits)
    moved = load_dataset((tmp_path / "here").rename(tmp_path / "there"))

    assert rows(load_splits(tmp_path / "splits.json", moved)) == rows(splits)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"train": ["cam_a/999_0.bmp"]}, "lists 'cam_a/999_0.bmp', which VIPeR lacks"),
        ({"train": ["cam_b/000_0.bmp"]}, "both trains and tests on person 000"),
        ({"gallery": ["cam_a/000_0.bmp"]}, "000_0.bmp more than once"),
        ({"probes": []}, "no probes"),
        ({"gallery": 3}, "not a file of splits: .* at splits.0.gallery"),
    ],
)
def test_saved_splits_are_checked(lay_out, tmp_path, change, cause):
    split = {"train": [], "probes": ["cam_a/000_0.bmp"], "gallery": ["cam_b/001_45.bmp"]}
    file = tmp_path / "splits.json"
    file.write_text(json.dumps({"dataset": "VIPeR", "splits": [split | change]}))

    with pytest.raises(DatasetError, match=cause):
        load_splits(file, lay_out(VIPER))
