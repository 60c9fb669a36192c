"""Carrying another bundle's metrics over to a site, which changes only their cameras' means."""

from dataclasses import replace

import numpy as np

from models.arrays import Floats, Ints, squared_distances
from models.methods import Method
from models.metric import SHARED, Metric
from offline.learners.problem import Component, Problem


def inherit(problem: Problem, method: Method) -> Component:
    """Return the method's vector metrics, recentred on each of the problem's cameras."""
    projected = [m.project(problem.features[m.feature]) for m in method.vector_metrics]

    def recentre(metric: Metric, points: Floats, rows: Ints) -> Metric:
        offsets = problem.offsets(points, rows, metric.offsets[SHARED])
        encoders = np.repeat(metric.encoders[[SHARED]], problem.view_count, axis=0)
        return replace(metric, offsets=offsets, encoders=encoders)

    def fit(rows: Ints) -> list[Metric]:
        return [recentre(m, x, rows) for m, x in zip(method.vector_metrics, projected, strict=True)]

    distances = []
    for fold in problem.folds:
        fitted = zip(fit(problem.rows_without(fold)), projected, strict=True)
        vectors = np.hstack([m.encode(x[fold.rows], problem.views[fold.rows]) for m, x in fitted])
        distances.append(squared_distances(vectors, vectors))
    return Component(fit(problem.rows_without(None)), distances)
