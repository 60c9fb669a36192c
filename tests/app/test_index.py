"""The index in memory, with cameras large enough for FAISS to search, against plain distances."""

from datetime import UTC, datetime

import faiss
import numpy as np
import pytest

from app.store.embeddings import Stored
from app.store.selection import Selection
from app.store.sqlite.index import MemoryIndex
from models.adaptation import CameraMode
from models.arrays import unit
from models.bundle import Bundle
from models.embedding import Embedding, distances, take
from models.parallel import batches
from models.shortlist import Lookup

SIZE, PEOPLE = 9000, 1500
IDS = 1 + np.arange(SIZE)
CAMERAS = np.where(IDS % 3, "door", "yard")


def crops(bundle, people, seed):
    """Each method sees other people in the same rows, so no method can answer for another."""
    rng, embedded = np.random.default_rng(seed), {}
    for salt, (name, method) in enumerate(bundle.methods.items()):
        looks = np.random.default_rng(salt).normal(size=(PEOPLE, method.dimensions))
        own = unit(looks[people[salt]])
        vectors = method.normalise(own + 0.6 * unit(rng.normal(size=own.shape)))
        embedded[name] = Embedding(np.float32(vectors), np.float32(rng.uniform(0.9, 1.1, len(own))))
    return embedded


def gallery(bundle, seed):
    people = np.random.default_rng(seed).integers(PEOPLE, size=(2, SIZE))
    modes = [CameraMode(camera, False) for camera in CAMERAS.tolist()]
    return Stored(IDS, 1_000_000 * IDS, modes, crops(bundle, people, seed))


@pytest.fixture
def filled(small_bundle):
    bundle = Bundle.load(small_bundle)
    index, stored = MemoryIndex(bundle), gallery(bundle, 10)
    for some in batches(SIZE, 700):
        index.add(None, stored.only(np.arange(SIZE)[some]), {})
    return bundle, index, stored


def check(bundle, index, stored, eligible, within=None, excluded=()):
    within, probes = within or Selection(), crops(bundle, np.tile(np.arange(20), (2, 1)), 20)
    exact = distances(probes, stored.embeddings)
    for row in range(20):
        lookup = Lookup.of(bundle, take(probes, [row]), 20)
        ids, rough = index.nearest(None, lookup, within, excluded)
        assert eligible[ids - 1].all()
        for own, (name, method) in zip(rough, bundle.methods.items(), strict=True):
            close = eligible & (exact[name][row] < method.squared_length)
            assert {*IDS[close]} <= {*ids}
            assert own == pytest.approx(exact[name][row, ids - 1], abs=0.1 * method.squared_length)
    counted = index.eligible(None, within, excluded, SIZE)
    assert (counted.total, sorted(counted.ids)) == (eligible.sum(), IDS[eligible].tolist())


def test_faiss_finds_each_methods_own_nearest_in_each_camera(filled, monkeypatch):
    asked, search = [], faiss.IndexBinaryFlat.search
    monkeypatch.setattr(
        faiss.IndexBinaryFlat, "search", lambda i, *a, **k: asked.append(i) or search(i, *a, **k)
    )
    check(*filled, IDS > 0)
    assert len(set(map(id, asked))) == 4


def test_filters_apply_before_the_nearest_are_taken(filled):
    since, until = (datetime.fromtimestamp(at, UTC) for at in (1000, 8000))
    eligible = (CAMERAS == "door") & (IDS >= 1000) & (IDS < 8000) & (IDS % 7 > 0)
    check(*filled, eligible, Selection(["door", "nowhere"], since, until), {*IDS[6::7].tolist()})


@pytest.mark.parametrize("step", [9, 2], ids=["hidden", "compacted"])
def test_it_follows_deletions_and_replacements(filled, step):
    bundle, index, _ = filled
    index.remove(IDS[step - 1 :: step])
    index.replace(anew := gallery(bundle, 11), {})
    check(bundle, index, anew, IDS % step > 0)
