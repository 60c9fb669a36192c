"""The chi-square distance between histograms."""

import numpy as np

from models.arrays import Floats
from models.features.canvas import compiled


@compiled
def chi_square(x: Floats, landmarks: Floats) -> Floats:
    """Return sum((x - y)**2 / (x + y)) for (n, d) rows x and (d, m) columns y, all non-negative.

    It is computed as sum(y) + sum(x) - 4 sum(xy / (x + y)), which skips the zeros of x.
    """
    out = np.zeros((len(x), landmarks.shape[1]), np.float32)
    totals = np.zeros(landmarks.shape[1], np.float32)
    present = np.empty(64, np.uint32)
    for start in range(0, x.shape[1], len(present)):  # A block stays in cache for the whole batch.
        stop = min(start + len(present), x.shape[1])
        block = np.zeros_like(totals)
        for index in range(start, stop):
            for j in range(len(block)):
                block[j] += landmarks[index, j]
        for row in range(len(x)):
            count, own = 0, np.float32(0)
            for index in range(start, stop):
                present[count] = index
                count += x[row, index] > 1e-12
                own += x[row, index]
            totals[:] = 0
            for i in range(0, count, 2):  # Two fractions over one denominator: half the divisions.
                other = present[min(i + 1, count - 1)]
                a, b = x[row, present[i]], x[row, other]
                u, v = landmarks[present[i]], landmarks[other]
                share = b if i + 1 < count else np.float32(0)
                for j in range(len(totals)):
                    left, right = a + u[j], b + v[j]
                    totals[j] += (a * u[j] * right + share * v[j] * left) / (left * right)
            for j in range(len(totals)):
                out[row, j] += own + block[j] - np.float32(4) * totals[j]
    return out
