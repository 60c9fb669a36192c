"""A published figure is one that an HTTP caller gets."""

import httpx
import numpy as np

from offline.corpus import Corpus
from offline.datasets import load_dataset, make_splits
from offline.evaluation.searches import search_split
from offline.foundation import load_foundation
from offline.progress import progress_bars
from offline.training import train_bundle
from tests.app.calls import settle


def test_a_real_server_gives_the_evaluators_rankings(shared_data, serve, tmp_path):
    dataset = load_dataset(shared_data / "VIPeR")
    (split,) = make_splits(dataset, 1)
    corpus = Corpus(dataset, dataset.training, progress_bars())
    trained = train_bundle(corpus, split.train, load_foundation(None))
    trained.save(tmp_path / "bundle")
    expected = np.array([search.nearest for search in search_split(corpus, trained.bundle, split)])

    def upload(row):
        return {"images": dataset.samples[row].path.read_bytes()}

    with serve(tmp_path / "bundle") as url, httpx.Client(base_url=url, timeout=120) as client:
        rows = {}
        for row in split.gallery:
            reply = client.post("/v1/cameras/cam_b/sightings", files=upload(row))
            rows[reply.json()["sightings"][0]["id"]] = row
        for row in split.probes:
            client.post("/v1/cameras/cam_a/sightings", files=upload(row))
        settle(client)
        fields = {"camera": "cam_a", "cameras": "cam_b"}
        replies = [
            client.post("/v1/search", files=upload(row), data=fields).json() for row in split.probes
        ]
    matches = [reply["fused"]["matches"] for reply in replies]
    served = np.array([[rows[match["sighting"]["id"]] for match in one] for one in matches])
    distances = np.array([[match["distance"] for match in one] for one in matches])

    # A batch's arithmetic is rounded differently from one crop's, which can swap a near tie.
    gaps = np.diff(distances, prepend=-np.inf, append=distances[:, -1:])
    clear = np.minimum(gaps[:, :-1], gaps[:, 1:]) > 1e-3
    assert clear.mean() > 0.8
    assert (served[clear] == expected[clear]).all()
    assert (served == expected).mean() > 0.99
