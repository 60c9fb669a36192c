"""A prior for a bundle that was fitted to one site."""

from collections.abc import Mapping

import numpy as np

from models.embedding import Embeddings
from models.fusion.base import FusionModel
from models.methods import Method
from models.prior import Prior
from models.site.looks import end_to_end
from offline.learners.problem import Problem

PRIOR_CROPS = 400  # Their pairs give a mean to within a hundredth.


def learn_prior(
    inherited: Prior, problem: Problem, methods: Mapping[str, Method], fusion: FusionModel
) -> Prior:
    """Measure how alike the site's strangers are before any correction, and keep the rest.

    The rest would take sites of every kind, and people whom the metrics have not memorised.
    """
    rows = np.arange(0, len(problem.people), 1 + len(problem.people) // PRIOR_CROPS)
    features = {name: array[rows] for name, array in problem.features.items()}
    embedded: Embeddings = {n: m.embed(features, problem.views[rows]) for n, m in methods.items()}
    vectors = end_to_end(embedded, dict(zip(methods, fusion.weights[-1].tolist(), strict=True)))
    people, cameras = problem.people[rows], problem.cameras[rows]
    strangers = people[:, None] != people
    shared = (cameras[:, None] == cameras)[strangers]
    terms = np.column_stack([np.ones(len(shared)), shared])
    site, camera = np.linalg.lstsq(terms, (vectors @ vectors.T)[strangers])[0].tolist()
    own = inherited.strangers.model_copy(update={"site": site, "camera": camera})
    return inherited.model_copy(update={"strangers": own})
