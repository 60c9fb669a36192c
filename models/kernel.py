"""The chi-square distance between histograms."""

import numpy as np

from models.arrays import Floats
from models.features.canvas import compiled

_BLOCK = 64  # This many rows of the landmarks stay in cache for a whole batch.


class ChiSquare:
    """Gives sum((x - y)**2 / (x + y)) for (n, d) rows x and (d, m) columns y, all non-negative.

    It is computed as sum(y) - 3 sum(x) + 4 sum(x**2 / (x + y)), which skips the zeros of x.
    """

    def __init__(self, landmarks: Floats) -> None:
        self._landmarks, self._sums = landmarks, landmarks.sum(0, dtype=float)

    def __call__(self, x: Floats) -> Floats:
        return _distances(x, self._landmarks, self._sums)


@compiled
def _distances(x: Floats, landmarks: Floats, sums: Floats) -> Floats:
    out = np.zeros((len(x), len(sums)))
    totals = np.empty(len(sums), np.float32)
    present, values = np.zeros(_BLOCK + 4, np.uint32), np.ones(_BLOCK + 4, np.float32)
    squares = np.empty_like(values)
    for start in range(0, x.shape[1], _BLOCK):
        for row in range(len(x)):
            count, own = 0, np.float32(0)
            for index in range(start, min(start + _BLOCK, x.shape[1])):
                value = x[row, index]
                present[count], values[count], squares[count] = index, value, value * value
                count += value > 1e-9  # Any smaller, and products below would be subnormal.
                own += value
            values[count : count + 4], squares[count : count + 4] = 1, 0
            totals[:] = np.float32(-0.75) * own
            for i in range(0, count, 4):  # Two fractions over one denominator: half the divisions.
                a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
                aa, bb, cc, dd = squares[i], squares[i + 1], squares[i + 2], squares[i + 3]
                s, t = landmarks[present[i]], landmarks[present[i + 1]]
                u, v = landmarks[present[i + 2]], landmarks[present[i + 3]]
                for j in range(len(totals)):
                    p, q, r, w = a + s[j], b + t[j], c + u[j], d + v[j]
                    totals[j] += (aa * q + bb * p) / (p * q) + (cc * w + dd * r) / (r * w)
            for j in range(len(totals)):
                out[row, j] += totals[j]
    return np.maximum(sums + 4 * out, 0).astype(np.float32)
