"""An order of sightings that is repeatable, but unrelated to their labels or their enrolment."""

import numpy as np

from models.arrays import Ints


def hash_order(ids: Ints) -> Ints:
    """Return a non-negative int64 for each id, by SplitMix64's finaliser."""
    x = np.asarray(ids).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray((x ^ x >> 31) >> 1, np.int64)
