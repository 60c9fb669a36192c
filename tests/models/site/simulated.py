"""Made-up sites: people are random vectors, and each track adds noise to its person's."""

from dataclasses import replace

import numpy as np

from models.arrays import unit
from models.embedding import Embedding
from models.site.tracks import NOBODY, Tracks

WEIGHTS = {"a": 0.7, "b": 0.3}
SIZE = 64


def tracks_of(looks, cameras, times=np.nan, qualities="colour"):
    count = len(looks)
    halves = zip(WEIGHTS, np.split(looks.astype(np.float32), 2, axis=1), strict=True)
    embeddings = {
        name: Embedding(unit(half), np.empty((count, 0), np.int8)) for name, half in halves
    }
    cameras, times, qualities = (np.full(count, one) for one in (cameras, times, qualities))
    return Tracks(embeddings, cameras, times, times + 4, qualities, np.full(count, NOBODY))


def passing(count=300, walks=(40,), noise=0.7, seed=0, shared=True, hours=3):
    """Return tracks and their people, who pass the door and then the yard. Others pass the gate."""
    rng = np.random.default_rng(seed)
    own = np.arange(count)
    people = np.concatenate([own, own if shared else own + count, own + 2 * count])
    looks = rng.normal(size=(3 * count, SIZE))[people] + noise * rng.normal(size=(3 * count, SIZE))
    door, gate = rng.uniform(0, hours * 3600, (2, count))
    yard = door + 4 + rng.choice(walks, count) + rng.normal(0, 3, count)
    cameras = np.repeat(["door", "yard", "gate"], count)
    return tracks_of(looks, cameras, np.concatenate([door, yard, gate])), people


def retimed(tracks, first):
    return replace(tracks, first=first, last=first + 4)
