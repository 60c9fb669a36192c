"""Linear algebra for many more dimensions than crops."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.linalg

from models.arrays import Bools, Floats

MAX_AXES = 1024
DIMENSIONS = 96
DAMPING = 0.3
RIDGES = (1.0, 0.3, 0.1, 0.03)


def principal_axes(gram: Floats, count: int = MAX_AXES) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues of a Gram matrix that are not noise, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    keep = np.flatnonzero(values > max(1e-6 * values[-1], 1e-12))[::-1][:count]
    if not len(keep):  # Every crop has the same feature.
        return np.ones(1, gram.dtype), vectors[:, -1:]
    return values[keep], vectors[:, keep]


def scatter(points: Floats, links: Bools) -> Floats:
    """The mean outer product of the differences between linked points. Links are symmetric."""
    laplacian = -links.astype(points.dtype)
    np.fill_diagonal(laplacian, links.sum(1))
    return np.asarray(2 * points.T @ (laplacian @ points) / max(int(links.sum()), 1))


def discriminants(within: Floats, between: Floats, ridges: Sequence[float]) -> Iterator[Floats]:
    """Yield, for each ridge, directions along which different people differ more than pairs do.

    They solve between v = mu (within + ridge) v, and are scaled by sqrt(1 - 1 / mu) so that
    Euclidean distance along them is XQDA's. A ridge is a share of `within`'s mean eigenvalue.
    The widest directions are then damped, or strangers alike in those few would pass for a pair.
    """
    values, axes = np.linalg.eigh(within)
    floor = max(1e-6 * float(np.trace(between)) / len(values), 1e-12)
    used = values[values > max(1e-4 * values[-1], floor)]
    typical = used.mean() if len(used) else floor
    rotated = axes.T @ between @ axes
    for ridge in ridges:
        whiten = (values.clip(0) + ridge * typical) ** -0.5
        top = [max(len(values) - DIMENSIONS, 0), len(values) - 1]
        ratios, vectors = scipy.linalg.eigh(rotated * whiten * whiten[:, None], subset_by_index=top)
        keep = max(int((ratios > 1).sum()), 1)
        ratios = np.maximum(ratios[-keep:], 1.001)
        variances = (ratios - 1) / (ratios - 1).mean()
        scales = np.sqrt((1 - 1 / ratios) / (1 - DAMPING + DAMPING * variances))
        yield axes @ (whiten[:, None] * vectors[:, -keep:] * scales)
