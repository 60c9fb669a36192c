"""Made-up sites: people are random vectors, and each track adds noise to its person's."""

from dataclasses import replace

import numpy as np

from models.arrays import unit
from models.bundle import Bundle
from models.describer import Describer
from models.embedding import Embedding
from models.fusion.base import FusionModel
from models.methods import Method
from models.metric import Metric
from models.prior import Flaws, LinkingPrior, Prior, StrangerPrior
from models.site.learning import learn_scorer
from models.site.population import Population
from models.site.scorer import Scorer
from models.site.tracks import NOBODY, Tracks

WEIGHTS = {"a": 0.7, "b": 0.3}
SIZE = 64

# Much like the starter's, but no refitting changes it.
PRIOR = Prior(
    fitted_on=[],
    strangers=StrangerPrior(
        site=0.1, camera=0.05, flaws=Flaws(0.2, 0.25, 0.35, 0.18, 0.15), spread=0.14,
        in_one_camera=1.07, between_sites=0.2, mean_people=3, spread_people=14, reach=1.8,
        width=0.96, with_hubness=0.9,
    ),
    linking=LinkingPrior(
        intercept=-11.6, score=17.3, unknown=-0.6, score_unknown=-15.3, raw_unknown=14,
        crowded=3.6, score_crowded=-21.5, rarity_crowded=0.9, camera=-1.7, walks=-3.6, timing=1,
        larger=4.7, smaller=4.5, variety=3.5, regulars=1.3, regulars_unknown=0.3,
    ),
    doubt=2.75,
    probability=(-2.3, -0.9),
    catching=(3.6, 0.56),
)  # fmt: skip
_EYE = np.eye(SIZE // 2, dtype=np.float32)
BUNDLE = Bundle(
    None,
    Describer.open({}),
    {name: Method([Metric(name, _EYE, 0 * _EYE[:1], _EYE[None])]) for name in WEIGHTS},
    FusionModel(
        np.array([[0, 0], [1, 0], [0, 1], [*WEIGHTS.values()]]),
        *np.ones((2, 2)),
        np.ones((2, 1, 1)),
    ),
    {},
    PRIOR,
)
NEW = Scorer(Population.empty(BUNDLE))
"""A site that has met nobody."""


def learn(tracks, *subsets):
    return learn_scorer(BUNDLE, tracks, subsets)


def tracks_of(looks, cameras, times=np.nan, qualities="colour"):
    count = len(looks)
    halves = zip(WEIGHTS, np.split(looks.astype(np.float32), 2, axis=1), strict=True)
    embeddings = {name: Embedding(unit(half)) for name, half in halves}
    cameras, times, qualities = (np.full(count, one) for one in (cameras, times, qualities))
    return Tracks(embeddings, cameras, times, times + 4, qualities, np.full(count, NOBODY))


def looks_of(people, noise=0.5, seed=0):
    """A row for each of some numbered people."""
    rng = np.random.default_rng(seed)
    own = rng.normal(size=(max(people, default=0) + 1, SIZE))[people]
    return own + noise * rng.normal(size=own.shape)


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
