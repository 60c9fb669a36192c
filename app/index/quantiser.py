"""Four bits for each value of a vector, with nothing to train."""

import faiss
import numpy as np

from models.arrays import Floats

_RANGE = 2.6  # In standard deviations: about where sixteen even steps fit a Gaussian best.


class Quantiser:
    """For vectors about as long as the (d,) specimen, as all of one method's are.

    After a random rotation, each value of any such vector is close to one and the same Gaussian.
    So fixed steps suit every camera from its first sighting, and an index never needs retraining.
    """

    def __init__(self, specimen: Floats) -> None:
        self._size = len(specimen)
        self._limit = _RANGE * float(np.linalg.norm(specimen) or 1) / self._size**0.5
        rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(self._size, self._size)))
        self._rotation = rotation.astype(np.float32)

    def rotate(self, vectors: Floats) -> Floats:
        """Turn (..., d) vectors into what an index takes. Their distances do not change."""
        rows = np.asarray(vectors, np.float32).reshape(-1, self._size)
        return np.asarray(rows @ self._rotation).reshape(vectors.shape)

    def new_index(self) -> faiss.Index:
        """An empty index, which scans 32 rows at a time from tables held in registers."""
        steps = faiss.ScalarQuantizer.QT_4bit_uniform
        index: faiss.Index = faiss.IndexSQFastScan(self._size, steps)  # type: ignore[attr-defined]
        index.train(np.outer([-self._limit, self._limit], np.ones(self._size)).astype(np.float32))
        return index
