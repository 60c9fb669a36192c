import numpy as np
import pytest
from PIL import Image

from offline.datasets import Sample, load_dataset, load_splits, make_splits, read_crop, save_splits
from offline.errors import DatasetError

PLAIN = "path,person,camera\ncrops/b.png,007,café\ncrops/a.png,NA,yard\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "crops").mkdir()
    for name in "ab":
        (tmp_path / "crops" / f"{name}.png").touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "shop.csv").write_bytes(text.encode(encoding))
        return load_dataset(tmp_path / "shop.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\n,,,,\n\n"),
        PLAIN.replace("/", "\\"),
        PLAIN.replace("path,person,camera", '"Path", "PERSON",Camera'),
        PLAIN.rstrip(),
        "\ufeff" + PLAIN,
        'Each path, person and camera on the 27" screen\n\n' + PLAIN,
        "sep=;\n" + PLAIN.replace(",", ";"),
        'camera,note,person,path\ncafé,"two,\nlines",007,crops/b.png\nyard,,NA,./crops/a.png\n',
    ],
)
def test_spellings_of_one_manifest_agree(load, tmp_path, text):
    dataset = load(text)

    assert dataset.name == "shop"
    assert dataset.samples == [
        Sample(tmp_path / "crops" / "b.png", "007", "café"),
        Sample(tmp_path / "crops" / "a.png", "NA", "yard"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header line"),
        (PLAIN.replace("camera", "view"), "no header line"),
        ("path,person,camera\n\n", "lists no images"),
        (PLAIN.replace("camera", "camera,Person"), "line 1: two columns are named person"),
        (PLAIN.replace("007", " "), "line 2: the person is empty"),
        (PLAIN.replace("007", "007\0"), "line 2: the person .* holds a control character"),
        (PLAIN.replace(",yard", ""), "line 3: the camera is empty"),
        (PLAIN.replace("yard", "yard, north"), "line 3: more cells than columns"),
        (PLAIN.replace("café", '"café'), "line 2: check the quotes"),
        (PLAIN.replace("café", '"café').replace("yard", 'yard"'), "line 2: the camera runs over"),
        ("Title\n\n" + PLAIN.replace("a.png", "c.png"), "line 5: there is no file .*c.png"),
        (PLAIN.replace("a.png", "../crops/b.png"), "line 3: .* already listed on line 2"),
    ],
)
def test_faults_name_their_line(load, text, cause):
    with pytest.raises(DatasetError, match=cause):
        load(text)


def test_a_path_is_found_however_its_accents_are_spelled(load, tmp_path):
    (tmp_path / "caf\u00e9.png").touch()
    assert load("path,person,camera\ncafe\u0301.png,1,door").samples[0].path.exists()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused_with_the_remedy(load, encoding):
    with pytest.raises(DatasetError, match="save the manifest as CSV UTF-8"):
        load(PLAIN, encoding)


def test_boxes_cut_several_people_out_of_one_frame(load, tmp_path):
    stripes = np.arange(8, dtype=np.uint8).repeat(4)
    Image.fromarray(np.tile(stripes, (9, 1))).save(tmp_path / "frame.png")
    rows = [
        f"frame.png,{n},{camera},{4 * n},0,{4 * n + 4},{y}"
        for n in range(8)
        for camera, y in (("a", 8), ("b", 9))
    ]
    dataset = load("\n".join(["path,person,camera,x1,y1,x2,y2", *rows]))

    assert np.array_equal(read_crop(dataset.samples[6]), np.full((8, 4, 3), 3))
    (split,) = make_splits(dataset, 1)
    save_splits(tmp_path / "splits.json", dataset, [split])
    assert load_splits(tmp_path / "splits.json", dataset)[0].train.tolist() == split.train.tolist()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("1,2,30,,", "the y2 is empty"),
        ("1,2,30,tall,", "'tall' is not a number"),
        ('"1,200",2,1300,60,', "decimals or thousands"),
        (',,,,"1,2,30"', "is not four numbers"),
        ("0.1,0.1,0.9,0.9,", "not sizes or fractions"),
        ('1,2,30,60,"1,2,30,60"', "not both"),
    ],
)
def test_a_bad_box_is_refused(load, cells, cause):
    with pytest.raises(DatasetError, match=f"line 2: .*{cause}"):
        load(f"path,person,camera,x1,y1,x2,y2,box\ncrops/a.png,1,door,{cells}")


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("width,height,x_min,y_min,x_max,y_max", "640,480,10,20,40,80"),
        ("bbox_x1,bbox_y1,bbox_x2,bbox_y2", "10,20,40,80"),
        ("x_center,y_center,width,height", "25,50,30,60"),
        ("Box Left,Box Top,Box Width,Box Height,width", "10,20,30,60,640"),
    ],
)
def test_a_box_is_read_as_its_columns_are_named(load, columns, cells):
    dataset = load(f"path,person,camera,{columns}\ncrops/a.png,1,door,{cells}")
    assert dataset.samples[0].box == (10, 20, 40, 80)


@pytest.mark.parametrize("columns", ["bbox", "x_min,y_min"])
def test_a_box_that_cannot_be_read_is_not_ignored(load, columns):
    with pytest.raises(DatasetError, match=r"line 1: .*the column"):
        load(f"path,person,camera,{columns}\ncrops/a.png,1,door")


def test_what_file_servers_leave_is_passed_over(tmp_path):
    litter = ["ann/door/@eaDir/1.jpg/THUMB.jpg", "#recycle/bob/1.jpg", "__MACOSX/ann/1.jpg"]
    for name in ["ann/door/1.jpg", "ann/door/1.jpg:Zone.Identifier", *litter]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [sample.person for sample in load_dataset(tmp_path).samples] == ["ann"]
