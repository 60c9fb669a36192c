import json
import shutil

import numpy as np
import pytest

from models.bundle import STARTER, Bundle, starter_files
from models.bundle_files import read_files
from models.embedding import distances, take
from models.errors import BundleError
from models.manifest import Manifest
from models.ranking import Comparison
from offline.datasets.drawn import draw_person


def test_the_starter_is_small_and_has_no_cameras_of_its_own():
    assert sum(file.stat().st_size for file in STARTER.iterdir()) <= 80e6
    assert Bundle.load(STARTER).manifest.cameras == []


def test_the_light_starter_is_the_same_less_the_transformer():
    files = starter_files(light=True)
    light, whole = Bundle.from_files(files), Bundle.load(STARTER)
    assert list(whole.methods) == [*light.methods, "vit"]
    assert "vit.onnx" not in files
    assert np.array_equal(light.fusion.weights, whole.fusion.only([0, 1, 2, 3]).weights)
    ours, theirs = (bundle.embed([draw_person(0)], [None]) for bundle in (light, whole))
    assert all(np.array_equal(ours[name].vectors, theirs[name].vectors) for name in ours)


def test_the_transformer_gives_a_crop_one_vector_whatever_comes_with_it():
    describer, crops = Bundle.load(STARTER).describer, [draw_person(n) for n in range(3)]
    together, alone = (describer(some, ["vit"])["stripes"][0] for some in (crops, crops[:1]))
    assert np.array_equal(together, alone)


def test_ties_do_not_follow_the_order_of_enrolment():
    bundle = Bundle.load(STARTER)
    one = bundle.embed([draw_person(0)], [None])
    copies, ids = take(one, [0] * 8), np.arange(8)
    forward = ids[Comparison(bundle, distances(one, copies), ids).fused("mean")[0].rows].tolist()
    assert sorted(forward) == ids.tolist() != forward


@pytest.mark.parametrize(
    ("change", "cause"), [({"format_version": 99}, "newer"), ({"cameras": ["door"]}, "damaged")]
)
def test_an_altered_manifest_is_refused(tmp_path, change, cause):
    path = shutil.copytree(STARTER, tmp_path / "bundle") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BundleError, match=cause):
        Bundle.load(path.parent)


def test_cut_arrays_are_refused(tmp_path):
    path = shutil.copytree(STARTER, tmp_path / "bundle") / "arrays.safetensors"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(BundleError, match="checksum"):
        Bundle.load(path.parent)


def test_a_manifest_cannot_have_a_file_outside_its_folder_read(tmp_path):
    path = shutil.copytree(STARTER, tmp_path / "bundle") / "manifest.json"
    (tmp_path / "notes.txt").write_text("private")
    manifest = Manifest.model_validate_json(path.read_bytes())
    manifest.checksums["../notes.txt"] = ""
    manifest.id = manifest.digest()
    path.write_text(manifest.model_dump_json())
    assert b"private" not in read_files(path.parent).values()
