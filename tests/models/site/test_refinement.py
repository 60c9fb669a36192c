from dataclasses import replace

import numpy as np
import pytest

from models.site.site import Site
from models.site.tracks import fused_distances
from tests.models.site.simulated import SIZE, WEIGHTS, learn, passing, retimed, tracks_of


def glaring(seed, **options):
    """A few directions vary far more between views than between people."""
    tracks, people = passing(800, noise=0.5, seed=seed, **options)
    looks = np.hstack([one.vectors for one in tracks.embeddings.values()])
    looks[:, ::8] += 0.5 * np.random.default_rng(seed).normal(size=(len(looks), SIZE // 8))
    return tracks_of(looks, tracks.cameras, tracks.first), people


@pytest.mark.parametrize("teacher", ["times", "names"])
def test_a_metric_that_helps_is_adopted_and_helps_other_people(teacher):
    tracks, people = glaring(0)
    if teacher == "names":
        tracks = replace(retimed(tracks, tracks.first * np.nan), people=people)
    site = Site.from_bytes(learn(tracks).site.to_bytes())
    others = glaring(1)[0].embeddings
    before, after = (
        np.mean(fused_distances(each, each, WEIGHTS)[:800, 800:].argmin(1) == np.arange(800))
        for each in (others, site.refinement(others))
    )
    assert after > before + 0.2


def test_nothing_is_adopted_without_evidence():
    tracks = glaring(0)[0]
    untimed = retimed(tracks, tracks.first * np.nan)
    for one in (untimed, glaring(0, shared=False)[0], passing(800, noise=1)[0]):
        assert not learn(one).site.refinement.maps
