"""k-reciprocal re-ranking (Zhong et al., CVPR 2017) for one probe."""

import numpy as np

from models.arrays import Bools, Floats

K1, K2, ORIGINAL_SHARE = 20, 6, 0.3


def jaccard_distances(distances: Floats) -> Floats:
    """Given (n, n) squared distances with the probe first, return its n - 1 Jaccard distances."""
    scaled = distances / np.maximum(distances.max(1, keepdims=True), 1e-12)
    np.fill_diagonal(scaled, -1)  # Each item is its own nearest, even among duplicates.
    places = np.argsort(np.argsort(scaled, axis=1, kind="stable"), axis=1)

    def reciprocal(k: int) -> Bools:
        return (places <= k) & (k >= places.T)

    core, halves = reciprocal(K1), reciprocal(round(K1 / 2)).astype(np.float32)
    joins = core & (3 * (core @ halves.T) > 2 * halves.sum(1))
    expanded = core | (joins @ halves > 0)
    encoded = np.exp(-np.maximum(scaled, 0)) * expanded
    nearest = places < K2
    encoded = nearest @ (encoded / encoded.sum(1, keepdims=True)) / nearest[0].sum()
    overlap = np.minimum(encoded[0], encoded[1:]).sum(1)
    return np.asarray(1 - overlap / (2 - overlap))
