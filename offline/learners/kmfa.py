"""Mirror-KMFA (Chen et al., IJCAI 2015): marginal Fisher analysis on a chi-square kernel."""

from collections.abc import Iterator, Sequence

import numpy as np

from models.arrays import Bools, Floats, Ints, squared_distances, unit
from models.kernel import ChiSquare
from models.metric import Metric
from offline.learners.problem import Component, Problem
from offline.learners.selection import cross_validate
from offline.learners.subspace import RIDGES, discriminants, principal_axes, scatter

FEATURE = "histograms"
MAX_LANDMARKS, LARGE_SET_LANDMARKS, PEOPLE_PER_LANDMARK = 640, 256, 3
BANDWIDTH = 4.0  # Times the mean chi-square distance.
NEAREST_SAME, NEAREST_DIFFERENT = 10, 300
MIRROR = 0.25  # The view-specific part's size beside the shared part: r sqrt((1 - b) / (1 + b)).


def learn_kmfa(problem: Problem) -> Component:
    features = problem.features[FEATURE]
    landmarks = _landmarks(features, problem.people)
    chi_square = ChiSquare(landmarks)
    distances = chi_square(features)
    bandwidth = max(BANDWIDTH * float(distances.mean()), 1e-3)
    own = chi_square(np.ascontiguousarray(landmarks.T)).astype(float)
    values, vectors = principal_axes(np.exp(-own / bandwidth), MAX_LANDMARKS)
    whitening = vectors / np.sqrt(values)
    points = np.exp(-distances / bandwidth) @ whitening

    # A crop's mirrored feature is its point times each entry of its camera's signature.
    cameras = problem.view_count - 1
    own_part = (np.eye(cameras + 1, cameras) - 1 / max(cameras, 1)) * 2**0.5 * MIRROR
    own_part[-1] = 0
    signatures = np.column_stack([np.ones(cameras + 1), own_part])
    centred = points - problem.offsets(points, problem.rows_without(None))[problem.views]
    marks = signatures[problem.views]
    values, vectors = principal_axes(((centred @ centred.T) * (marks @ marks.T)).astype(np.float32))
    mirrored = vectors * np.sqrt(values)

    def fit(rows: Ints, ridges: Sequence[float]) -> Iterator[Floats]:
        near = squared_distances(centred[rows], centred[rows])
        same, different = problem.relations(rows)
        within = scatter(mirrored[rows], _nearest(near, same, NEAREST_SAME))
        between = scatter(mirrored[rows], _nearest(near, different, NEAREST_DIFFERENT))
        return discriminants(within, between, ridges)

    def embed(rows: Ints, held: Ints) -> Iterator[Floats]:
        return (unit(mirrored[held] @ directions) for directions in fit(rows, RIDGES))

    ridge, held_out = cross_validate(problem, RIDGES, embed)
    everyone = problem.rows_without(None)
    mixing = vectors / np.sqrt(values) @ next(fit(everyone, [ridge]))
    encoders = np.stack([centred.T @ (mixing * (marks @ mark)[:, None]) for mark in signatures])
    # Fold the whitening into the encoders, and keep only the directions that any of them uses.
    axes, strengths, _ = np.linalg.svd(np.hstack(list(encoders)), full_matrices=False)
    axes = axes[:, strengths >= 1e-5 * strengths[0]]
    metric = Metric(
        FEATURE,
        (whitening @ axes).astype(np.float32),
        problem.offsets(points @ axes, everyone),
        (axes.T @ encoders).astype(np.float32),
        landmarks=landmarks,
        bandwidth=bandwidth,
    )
    return Component([metric], held_out, {"kernel_ridge": ridge})


def _landmarks(features: Floats, people: Ints) -> Floats:
    """Return (d, m) averages, each of several people, so that none describes one person."""
    large = len(features) > 2 * MAX_LANDMARKS
    count = LARGE_SET_LANDMARKS if large else min(len(features), MAX_LANDMARKS)
    order = np.random.default_rng(0).permutation(len(features))
    landmarks = np.empty((features.shape[1], count), np.float32)
    for index in range(count):
        ring = np.roll(order, -index * len(order) // count)
        firsts = np.sort(np.unique(people[ring], return_index=True)[1])
        rows = ring[firsts[: max(PEOPLE_PER_LANDMARK, len(order) // count)]]
        landmarks[:, index] = np.sqrt(features[rows]).mean(0) ** 2
    return landmarks


def _nearest(distances: Floats, allowed: Bools, count: int) -> Bools:
    """Link each point to its nearest allowed ones, in both directions."""
    masked = np.where(allowed, distances, np.inf)
    last = min(count, len(masked)) - 1
    links = allowed & (masked <= np.partition(masked, last, axis=1)[:, last, None])
    return links | links.T
