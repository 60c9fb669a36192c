"""Cross-view quadratic discriminant analysis (Liao et al., CVPR 2015)."""

from offline.learners.linear import Encoders, learn_linear
from offline.learners.problem import Component, Problem
from offline.learners.subspace import RIDGES, discriminants


def learn_xqda(problem: Problem, feature: str, encoders: Encoders | None = None) -> Component:
    metric, distances, ridge = learn_linear(
        problem, feature, discriminants, RIDGES, encoders=encoders
    )
    return Component([metric], distances, {f"{feature}_ridge": ridge})
