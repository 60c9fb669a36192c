import numpy as np
import pytest
from PIL import Image

from models.arrays import squared_distances
from models.bundle import Bundle
from models.describer import Describer
from models.fusion import DEFAULT_FUSION
from offline.corpus import Corpus
from offline.datasets import Sample, load_dataset, make_splits
from offline.datasets.drawn import draw_person, write_people
from offline.errors import DatasetError
from offline.evaluation.run import evaluate
from offline.foundation import Foundation, load_foundation
from offline.open_bundle import fit_open_bundle
from offline.progress import progress_bars
from offline.training import train_bundle
from offline.unlabelled import MOST_CROPS, measure_say, read_folder, unlabelled


def method(rng, size, noise):
    """The distances between two noisy views of 300 people."""
    people = rng.normal(size=(300, size))
    return squared_distances(*(people + noise * rng.normal(size=(2, 300, size))))


def rank1(distances):
    return np.mean(distances.argmin(1) == np.arange(len(distances)))


@pytest.mark.parametrize(("size", "noise", "gain"), [(4, 30, 0), (4, 2, 0), (100, 1.7, 0.1)])
def test_a_measured_say_loses_nothing_and_gains_from_a_good_method(size, noise, gain):
    rng = np.random.default_rng(0)
    fused, own = method(rng, 100, 1.7), 1000 * method(rng, size, noise)
    say = measure_say(fused, own, np.ones((300, 300), bool))
    assert rank1(fused + say * own) >= rank1(fused) + gain


def test_a_busy_camera_does_not_crowd_out_a_quiet_one(tmp_path):
    samples = [Sample(tmp_path, "", camera) for camera in ["busy"] * 20_000 + ["quiet"] * 500]
    assert np.bincount(unlabelled("shop", samples).cameras).tolist() == [MOST_CROPS - 500, 500]
    with pytest.raises(DatasetError, match="at least two cameras"):
        unlabelled("shop", samples[:1000])


def test_crops_without_a_camera_are_refused(tmp_path):
    Image.fromarray(draw_person(0)).save(tmp_path / "a.png")
    with pytest.raises(DatasetError, match=r"a\.png is in no folder"):
        read_folder(tmp_path)


def test_an_open_bundle_ranks_strangers_holds_nothing_of_the_starter_and_can_be_trained(tmp_path):
    write_people(tmp_path / "site", range(20), ["door", "yard"])
    write_people(tmp_path / "later", range(100, 116), ["door", "yard"])
    site, later = load_dataset(tmp_path / "site"), load_dataset(tmp_path / "later")
    bars, bare = progress_bars(), Foundation(Describer.open({}), np.empty(0, np.int64), [], None)
    fit_open_bundle(Corpus(site, site.training, bars), site.training, bare).save(tmp_path / "open")
    bundle = Bundle.load(tmp_path / "open")

    scores = evaluate(later, make_splits(later, 1), bundle, bars, seed=0)
    assert scores.fusions[DEFAULT_FUSION][0].cmc[0] >= 75
    with pytest.raises(DatasetError, match="was trained on"):
        evaluate(site, make_splits(site, 1), bundle, bars, seed=0)
    corpus = Corpus(later, later.training, bars)
    trained = train_bundle(corpus, later.training, load_foundation(None, bundle))
    assert [source.dataset for source in trained.bundle.manifest.sources] == ["site", "later"]
    assert set(trained.files) == {"arrays.safetensors", "prior.json"}
    assert bundle.prior.fitted_on == trained.bundle.prior.fitted_on == ["drawn people"]
