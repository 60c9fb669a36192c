"""The fast distances, against plain loops."""

import numpy as np

from models.arrays import squared_distances, unit
from models.features.patches import COLUMN_WEIGHTS
from models.kernel import ChiSquare
from models.metric import ATOMS, PATCH_SHARE, STRIPES, Metric
from models.ranking import K1, K2, jaccard_distances, pool_crops


def sparse(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).clip(0).astype(np.float32)


def test_chi_square():
    x, y = sparse(0, 4, 151), sparse(1, 9, 151)
    plain = [[((a - b) ** 2 / (a + b + 1e-10)).sum() for b in y] for a in x]
    np.testing.assert_allclose(ChiSquare(y.T.copy())(x), plain, rtol=1e-4)


def test_a_metric_uses_each_rows_view():
    x, basis, offsets, encoders = (
        sparse(0, 3, 700),
        sparse(1, 700, 5),
        sparse(2, 3, 5),
        sparse(3, 3, 5, 4),
    )
    views = np.array([1, -1, 0])
    plain = [
        2 * unit((row @ basis - offsets[v]) @ encoders[v]) for row, v in zip(x, views, strict=True)
    ]
    np.testing.assert_allclose(Metric("x", basis, offsets, encoders, 4)(x, views), plain, rtol=1e-4)


def test_patches_are_encoded_one_by_one_and_pooled_into_stripes():
    x, basis = sparse(0, 2, 24 * 8, 30), sparse(1, 30, 20)
    offsets, encoders = sparse(2, 1, 24 * 8, 20), sparse(3, 1, 20, 20) - np.float32(0.4)
    plain = np.zeros((2, STRIPES, ATOMS))
    for crop, patch in np.ndindex(2, 24 * 8):
        code = unit((x[crop, patch] @ basis - offsets[0, patch]) @ encoders[0])
        plain[crop, patch // 8 * STRIPES // 24] += COLUMN_WEIGHTS[patch % 8] * code[-ATOMS:]
    metric = Metric("patches", basis, offsets, encoders, 4 / PATCH_SHARE)
    np.testing.assert_allclose(
        metric(x, np.zeros(2, int)), 2 * unit(plain.reshape(2, -1)), atol=1e-5
    )


def test_one_stray_crop_neither_spoils_a_match_nor_makes_one():
    distances = np.array([[1.0, 9, 4], [9, 1, 4], [1, 9, 4]])
    assert pool_crops(distances).tolist() == [1, 5, 4]


def test_k_reciprocal_distances():
    points = np.random.default_rng(0).normal(size=(60, 4))
    distances = squared_distances(points, points)
    scaled = distances / distances.max(1, keepdims=True)
    order = scaled.argsort(1)

    def reciprocal(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    encoded = np.zeros((60, 60))
    for i in range(60):
        core = reciprocal(i, K1)
        halves = [reciprocal(j, K1 // 2) for j in core]
        members = list(core.union(*(h for h in halves if 3 * len(h & core) > 2 * len(h))))
        encoded[i, members] = np.exp(-scaled[i, members]) / np.exp(-scaled[i, members]).sum()
    encoded = encoded[order[:, :K2]].mean(1)
    plain = [1 - np.minimum(encoded[0], v).sum() / np.maximum(encoded[0], v).sum() for v in encoded]
    np.testing.assert_allclose(jaccard_distances(distances), plain[1:], atol=1e-6)
