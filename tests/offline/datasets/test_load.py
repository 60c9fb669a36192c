import pytest

from offline.datasets import load_dataset, make_splits
from offline.errors import DatasetError
from tests.offline.datasets.layouts import CUHK, ETHZ, MARKET, PKU, PRID, VIPER, labels


@pytest.mark.parametrize(
    ("name", "files", "wrapper", "first", "last"),
    [
        ("VIPeR", VIPER, "VIPeR.v1.0", ("000", "cam_a"), ("009", "cam_b")),
        ("PRID450S", PRID, "prid_450s", ("0001", "cam_a"), ("0010", "cam_b")),
        ("CUHK01", CUHK, "CUHK01", ("0001", "cam_a"), ("0011", "cam_b")),
        ("PKU-Reid", PKU, "PKU-Reid", ("001", "01"), ("003", "02")),
        ("ETHZ", ETHZ, "dataset_ETHZ", ("seq1-p001", "moving"), ("seq2-p003", "moving")),
        ("Market-1501", MARKET, "unpacked", ("0000", "c1"), ("0001", "c1")),
    ],
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_benchmarks_are_known_by_their_files(lay_out, name, files, wrapper, first, last, wrapped):
    dataset = lay_out([f"{wrapper}/{file}" for file in files] if wrapped else files)

    assert dataset.name == name
    assert "research only" in dataset.terms
    assert (labels(dataset)[0], labels(dataset)[-1]) == (first, last)
    assert all(sample.path.exists() for sample in dataset.samples)


def test_masks_are_not_crops(lay_out):
    masks = ["cam_a/man_0001.png", "cam_b/seg_0001.png", "cam_a/img_0001_mask.png"]
    assert len(lay_out(PRID + masks).samples) == len(PRID)


def test_cuhk01_has_two_shots_from_each_camera(lay_out):
    assert lay_out(CUHK, inside="campus").cameras[:4].tolist() == [0, 0, 1, 1]


def test_one_ethz_sequence_can_be_read_alone(lay_out):
    dataset = lay_out(ETHZ, inside="seq2")
    assert {sample.person for sample in dataset.samples} == {"seq2-p001", "seq2-p002", "seq2-p003"}


def test_market_drops_junk_keeps_distractors_and_trains_on_one_folder(lay_out):
    dataset = lay_out(MARKET)

    assert dataset.people.tolist() == [0, 1, 1, 2, 2, 1]
    assert labels(dataset, dataset.training) == [("0002", "c1"), ("0002", "c3")]


def test_folders_give_people_and_cameras_and_litter_is_skipped(lay_out):
    crops = ["b/yard/1.JPG", "b/door/2.webp", "b/door/1.png", "a/yard/no-suffix"]
    litter = ["b/door/Thumbs.db", "b/door/._1.png", "b/door/1.json", ".git/x/1.png", "LICENSE"]
    dataset = lay_out([f"shop/{name}" for name in crops + litter], inside="shop")

    assert (dataset.name, dataset.terms) == ("shop", "")
    assert labels(dataset) == [("a", "yard"), ("b", "door"), ("b", "door"), ("b", "yard")]
    assert dataset.camera_names == ["door", "yard"]
    assert (dataset.people.tolist(), dataset.cameras.tolist()) == ([0, 1, 1, 1], [1, 0, 0, 1])
    assert dataset.training.tolist() == [0, 1, 2, 3]


def test_a_person_is_not_mistaken_for_a_benchmark(lay_out):
    dataset = lay_out(["guest/cam_a/img_0001.png", "guest/cam_b/img_0002.png"])
    assert labels(dataset) == [("guest", "cam_a"), ("guest", "cam_b")]


def test_two_spellings_of_an_accent_are_one_camera(lay_out):
    assert lay_out(["1/cafe\u0301/0.png", "2/caf\u00e9/0.png"]).camera_names == ["caf\u00e9"]


def test_linked_folders_are_followed(lay_out, tmp_path):
    lay_out(["elsewhere/1/door/0.png"], inside="elsewhere")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "2").symlink_to(tmp_path / "elsewhere" / "1")
    assert labels(load_dataset(tmp_path / "shop")) == [("2", "door")]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["README.md"], "holds no images"),
        (["1/door/0.png", "2/0.png"], "2/0.png is not in a person/camera/ folder"),
        (["all/1/door/0.png"], "all/1/door/0.png is not in a person/camera/ folder"),
        ([*VIPER, "cam_a/holiday.jpg"], "looks like VIPeR, but cam_a/holiday.jpg"),
        ([f"{copy}/{file}" for copy in "ab" for file in MARKET], "several data sets"),
    ],
)
def test_nothing_is_dropped_or_merged_silently(lay_out, files, cause):
    with pytest.raises(DatasetError, match=cause):
        lay_out(files)


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(DatasetError, match="absent: No such file"):
        load_dataset(tmp_path / "absent")


@pytest.mark.parametrize(("name", "half"), [("VIPeR", 316), ("PRID450S", 225)])
def test_the_real_benchmarks(shared_data, name, half):
    dataset = load_dataset(shared_data / name)
    split = make_splits(dataset)[0]

    assert (dataset.name, len(dataset.samples), len(split.probes)) == (name, 4 * half, half)
    assert dataset.people[split.probes].tolist() == dataset.people[split.gallery].tolist()


@pytest.mark.parametrize(
    ("name", "person", "camera"),
    [
        ("2001_c7s1_000001_00.jpg", "2001", "c7"),
        ("0001_c1s1_000001_00.jpg", "0001", "c1"),
        ("0002_c1_f0000012.jpg", "0002", "c1"),
        ("10001_c12s1_000012_00.jpg", "10001", "c12"),
    ],
)
def test_own_crops_in_markets_layout_are_not_market(lay_out, name, person, camera):
    dataset = lay_out([f"shop/bounding_box_train/{name}"], inside="shop")
    assert (dataset.name, dataset.terms) == ("shop", "")
    assert labels(dataset, dataset.training) == [(person, camera)]


def test_market_keeps_its_terms_when_added_to_or_divided_anew(lay_out):
    added = [f"a/{name}" for name in [*MARKET, "bounding_box_train/2001_c7s1_000001_00.jpg"]]
    anew = ["market1501/bounding_box_train/0001_c1s1_001051_03.jpg"]
    assert lay_out(added, "a").terms == lay_out(anew, "market1501").terms != ""


@pytest.mark.parametrize(
    "folder",
    ["train/0017", "cam1/0017", "2027-01-31/door", "ann/20270131", "person/7", "-1/a"],
)
def test_folders_that_are_not_people_are_not_trained_on(lay_out, folder):
    with pytest.raises(DatasetError, match=f"{folder} does not look like a person"):
        lay_out(["bob/door/1.jpg", f"{folder}/1.jpg"])


def test_unfinished_copies_and_a_link_back_up_add_nothing(lay_out, tmp_path):
    (tmp_path / "all").symlink_to(tmp_path)
    names = ["1.jpg", "2.jpg.part", "1.jpg~", "1.sync-conflict-20270131-090000-ABC.jpg"]
    assert labels(lay_out([f"ann/door/{name}" for name in names])) == [("ann", "door")]
