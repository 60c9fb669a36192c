"""A projection that travels: it keeps a feature's widest directions, whatever they separate.

A discriminant keeps the few directions that tell apart the people of one site, and so throws away
what another site needs. Here the labels only damp the directions in which one person's crops vary.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import scipy.linalg

from models.arrays import Floats
from offline.learners.linear import learn_linear
from offline.learners.problem import Component, Problem

RIDGE = 2.0  # Times the mean variance within people. Any from 0.3 to 10 does about as well.


def widest_axes(
    within: Floats, between: Floats, ridges: Sequence[float], dimensions: int
) -> Iterator[Floats]:
    """Yield the principal axes of `between`, after whitening by `within` and each ridge."""
    size = len(within)
    for ridge in ridges:
        damped = within + max(
            ridge * np.trace(within), 1e-6 * np.trace(between), 1e-9
        ) / size * np.eye(size)
        axes = scipy.linalg.eigh(between, damped)[1][:, ::-1][:, :dimensions]
        yield np.asarray(axes / np.abs(axes).max(), np.float32)


def learn_axes(problem: Problem, feature: str, dimensions: int) -> Component:
    solve = partial(widest_axes, dimensions=dimensions)
    metric, distances, _ = learn_linear(problem, feature, solve, [RIDGE])
    return Component([metric], distances)
