"""The learners of each method. A method's distance is a weighted sum of what they return."""

from functools import partial

from models.describer import own_feature
from offline.learners.axes import learn_axes
from offline.learners.cvpdl import learn_image_level, learn_patch_level
from offline.learners.kmfa import learn_kmfa
from offline.learners.problem import Learner
from offline.learners.rskiss import learn_ensemble
from offline.learners.xqda import learn_xqda

Part = tuple[Learner, float]
"""A learner, and the weight of what it learns."""


def _xqda(feature: str) -> Learner:
    return partial(learn_xqda, feature=feature)


def _axes(feature: str, dimensions: int) -> Learner:
    return partial(learn_axes, feature=feature, dimensions=dimensions)


LEARNERS: dict[str, list[Learner]] = {
    "lomo": [_xqda("lomo")],
    "cvpdl": [learn_image_level, learn_patch_level],
    "ffn": [learn_kmfa, _xqda("network")],
    "rskiss": [learn_ensemble],
    "vit": [_xqda("stripes")],
}
"""For a bundle that stays at the site whose people it learns from."""

PORTABLE: dict[str, list[Part]] = {
    "lomo": [(_axes("lomo", 192), 2.0)],
    "cvpdl": [(_axes("bands", 128), 1.0), (learn_patch_level, 1.0)],
    "ffn": [(_axes("network", 256), 3.0), (_xqda("network"), 1.0)],
    "rskiss": [(learn_ensemble, 0.2)],
    "vit": [(_axes("stripes", 384), 6.0), (_xqda("stripes"), 2.0)],
}
"""For a bundle that goes to other sites, with weights that `benchmarks.portable` chose.

Its own held-out people cannot choose them: they always vote for what fits their own cameras.
"""


def own_learners(method: str) -> list[Learner]:
    """Those for a user's own network."""
    return [_xqda(own_feature(method))]
