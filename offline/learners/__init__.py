"""The learners of each method. A method's distance is a weighted sum of what they return."""

from functools import partial

from models.describer import own_feature
from offline.learners.cvpdl import learn_image_level, learn_patch_level
from offline.learners.kmfa import learn_kmfa
from offline.learners.problem import Learner
from offline.learners.rskiss import learn_ensemble
from offline.learners.xqda import learn_xqda

LEARNERS: dict[str, list[Learner]] = {
    "lomo": [partial(learn_xqda, feature="lomo")],
    "cvpdl": [learn_image_level, learn_patch_level],
    "ffn": [learn_kmfa, partial(learn_xqda, feature="network")],
    "rskiss": [learn_ensemble],
}


def learners(method: str) -> list[Learner]:
    """A built-in method's learners, or else the one for a user's own network."""
    return LEARNERS.get(method) or [partial(learn_xqda, feature=own_feature(method))]
