"""The learners of each method. A method's distance is a weighted sum of what they return."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from models.arrays import Floats
from models.fusion.base import subset_rows
from offline.learners.cvpdl import learn_image_level, learn_patch_level
from offline.learners.kmfa import learn_kmfa
from offline.learners.linear import learn_axes, learn_xqda
from offline.learners.problem import Learner
from offline.learners.rskiss import learn_ensemble

Part = tuple[Learner, float]
"""A learner, and the weight of what it learns."""


def xqda(feature: str) -> Learner:
    return partial(learn_xqda, feature=feature)


def _axes(feature: str, dimensions: int) -> Learner:
    return partial(learn_axes, feature=feature, dimensions=dimensions)


LEARNERS: dict[str, list[Learner]] = {
    "lomo": [xqda("lomo")],
    "cvpdl": [learn_image_level, learn_patch_level],
    "ffn": [learn_kmfa, xqda("network")],
    "rskiss": [learn_ensemble],
    "vit": [xqda("stripes")],
}
"""For a bundle that stays at the site whose people it learns from."""

PORTABLE: dict[str, list[Part]] = {
    "lomo": [(_axes("lomo", 192), 2.04)],
    "cvpdl": [(_axes("bands", 128), 0.61), (learn_patch_level, 0.62)],
    "ffn": [(_axes("network", 256), 6.02), (xqda("network"), 2.0)],
    "rskiss": [(learn_ensemble, 0.27)],
    "vit": [(_axes("stripes", 384), 5.81), (xqda("stripes"), 3.7)],
}
"""For a bundle that goes to other sites, with weights that `benchmarks.portable` chose.

Its own held-out people cannot choose them: they always vote for what fits their own cameras.
"""
BESIDE_LARGE = {"lomo": 0.55, "cvpdl": 0.45, "ffn": 0.25, "rskiss": 0.92}
"""How much of its weight a light method keeps when a large one is fused with it."""


def portable_weights(names: Sequence[str]) -> Floats:
    """The default fusion's (subsets, methods) weights, to go with PORTABLE."""
    chosen = subset_rows(len(names))
    large = chosen @ [name not in BESIDE_LARGE for name in names] > 0
    return np.asarray(
        np.where(large[:, None], [BESIDE_LARGE.get(name, 1) for name in names], 1.0) * chosen
    )
