"""Array types, and the few operations that every method shares."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]


def unit(x: Floats) -> Floats:
    """Scale to unit length along the last axis. A zero vector stays zero."""
    return np.asarray(x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12))


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Return the (n, m) squared Euclidean distances between (n, d) and (m, d) vectors."""
    result = a @ b.T
    result *= -2
    result += np.einsum("ij,ij->i", a, a)[:, None]
    result += np.einsum("ij,ij->i", b, b)
    return np.maximum(result, 0, out=result)


def group_means(groups: Ints, *arrays: Floats) -> list[Floats]:
    """Average each array's rows by their group, in the groups' sorted order."""
    if (groups[:-1] < groups[1:]).all():
        return list(arrays)
    import scipy.sparse  # Here, since the client commands use this module and start without SciPy.

    _, places, counts = np.unique(groups, return_inverse=True, return_counts=True)
    shares, rows = (1 / counts[places]).astype(np.float32), np.arange(len(groups) + 1)
    means = scipy.sparse.csc_array((shares, places, rows), (len(counts), len(groups)))
    return [means @ one for one in arrays]


def turns(groups: Ints) -> Ints:
    """How many earlier rows each row's group has."""
    order, counts = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    counts[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return counts


def hash_order(ids: Ints) -> Ints:
    """A repeatable order, unrelated to labels or enrolment: SplitMix64's finaliser of each id."""
    x = np.asarray(ids).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray((x ^ x >> 31) >> 1, np.int64)
