import numpy as np
import pytest
import safetensors.numpy

from models.bundle import STARTER, Bundle, starter_files
from models.features.framing import PADDING, PARTS, Framing, pad
from offline.datasets import load_dataset, read_crop
from offline.datasets.drawn import draw_person


@pytest.mark.parametrize("part", range(len(PARTS)))
def test_a_padded_part_lies_where_it_was_cut_from(part):
    whole = np.random.default_rng(0).integers(100, size=(100, 40, 3), dtype=np.uint8)
    rows = slice(*(round(100 * edge) for edge in PARTS[part]))
    expected = np.full_like(whole, PADDING)
    expected[rows] = whole[rows]
    assert np.array_equal(pad(whole[rows], part), expected)


def test_only_padded_crops_are_shifted_and_a_histogram_stays_one():
    shift = np.array([[0, 0], [1, -3]], np.float16)
    framing = Framing(None, safetensors.numpy.save({"counts": shift, "signed": shift}))
    features = {"counts": np.ones((2, 2), "f4"), "signed": -np.ones((2, 2), "f4")}
    framing.complete(features, np.array([0, 1]))
    assert features["counts"].tolist() == [[1, 1], [2, 0]]
    assert features["signed"].tolist() == [[-1, -1], [0, -4]]


def test_each_crop_is_assessed_among_many_as_it_is_alone():
    bundle = Bundle.from_files(starter_files(light=True))
    crops = [draw_person(n)[: 64 if n % 3 else None] for n in range(11)]
    among = bundle.assess(crops, [None] * len(crops))
    assert {"partial" in one for one in among.qualities} == {True, False}
    for row, crop in enumerate(crops):
        alone = bundle.assess([crop], [None])
        assert alone.qualities == [among.qualities[row]]
        for name, own in alone.embeddings.items():
            np.testing.assert_allclose(
                own.vectors, among.embeddings[name][[row]].vectors, atol=1e-3
            )


def test_drawn_people_are_whole():
    assert not Bundle.load(STARTER).describer.parts([draw_person(n, 2) for n in range(300)]).any()


@pytest.mark.parametrize("name", ["VIPeR", "PRID450S"])
def test_top_halves_are_recognised_and_whole_people_left_alone(shared_data, name):
    describer = Bundle.load(STARTER).describer
    crops = [read_crop(sample) for sample in load_dataset(shared_data / name).samples]
    assert np.mean(describer.parts(crops) > 0) < 0.005
    assert np.mean(describer.parts([crop[: len(crop) // 2] for crop in crops]) > 0) > 0.9
