"""Carrying another bundle's metrics over to a site, which changes only their cameras' means."""

from dataclasses import replace

import numpy as np

from models.arrays import Ints, squared_distances
from models.metric import SHARED, Metric
from offline.learners.problem import Component, Problem


def inherit(problem: Problem, metric: Metric) -> Component:
    """Return the metric, recentred on each of the problem's cameras."""
    points = metric.project(problem.features[metric.feature])
    encoders = np.repeat(metric.encoders[[SHARED]], problem.view_count, axis=0)

    def fit(rows: Ints) -> Metric:
        offsets = problem.offsets(points, rows, metric.offsets[SHARED])
        return replace(metric, offsets=offsets, encoders=encoders)

    distances = []
    for fold in problem.folds:
        vectors = fit(problem.rows_without(fold)).encode(
            points[fold.rows], problem.views[fold.rows]
        )
        distances.append(squared_distances(vectors, vectors))
    return Component([fit(problem.rows_without(None))], distances)
