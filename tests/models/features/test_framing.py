import numpy as np
import pytest
import safetensors.numpy

from models.bundle import STARTER, Bundle, starter_files
from models.features.framing import PADDING, PARTS, Framing, is_tall, pad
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


@pytest.mark.parametrize("part", [0, 2])
def test_a_tall_crop_is_framed_alone_as_it_is_among_others(part, monkeypatch):
    monkeypatch.setattr(Framing, "parts", lambda _, crops: np.full(len(crops), part))
    bundle, crops = Bundle.from_files(starter_files(light=True)), [draw_person(n) for n in (0, 1)]
    assert is_tall(crops[0])
    alone, among = (bundle.assess(crops[:count], [None] * count) for count in (1, 2))
    assert alone.qualities == among.qualities[:1]
    assert ("partial" in alone.qualities[0]) == bool(part)
    for name, own in alone.embeddings.items():
        np.testing.assert_allclose(own.vectors, among.embeddings[name].vectors[:1], atol=1e-3)


def test_drawn_people_are_whole():
    assert not Bundle.load(STARTER).describer.parts([draw_person(n, 2) for n in range(300)]).any()


@pytest.mark.parametrize("name", ["VIPeR", "PRID450S"])
def test_top_halves_are_recognised_and_whole_people_left_alone(shared_data, name):
    describer = Bundle.load(STARTER).describer
    crops = [read_crop(sample) for sample in load_dataset(shared_data / name).samples]
    assert np.mean(describer.parts(crops) > 0) < 0.005
    assert np.mean(describer.parts([crop[: len(crop) // 2] for crop in crops]) > 0) > 0.9
