"""Correcting for each camera without labels, from nothing but its own sightings.

Statistics are a function of what the gallery holds now, and no stored vector depends on them.
Each correction fades out as the people behind it get fewer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Ints, squared_distances, unit
from models.bundle import Bundle
from models.conditions import Condition
from models.embedding import Embedding, Embeddings
from models.features.canvas import Single, compiled
from models.methods import Method
from models.parallel import parallel_map

SAMPLE = 256
"""A camera mode is summarised by this many of its sightings: those with the lowest `hash_order`."""
ALIKE = 0.15  # Of the distance between strangers. Closer sightings count as one person.
MEAN_PEOPLE = 8  # A mean counts for half once it rests on this many people.
WHITENING = 0.7  # The most that a camera's own covariance counts, against an even spread.
AXES = 64  # Of each metric, whitening damps at most this many directions.
DAMPING_UNIT = 2**15 - 1  # They are kept in 16 bits, since a site may have thousands of cameras.
CROWD, CROWD_PEOPLE = 512, 60
_OWN, _NEIGHBOURS = 2, 0.02  # Of the crowd, the nearest may be the same person; the next are not.
_USUAL = 64  # About this many of the crowd set the scale of its distances.
_NO_DAMPING = np.empty((0, 0), np.int16)


class CameraMode(NamedTuple):
    """A camera by day or by night. Its pictures share a bias."""

    camera: str | None
    grey: bool

    @classmethod
    def of(cls, camera: str | None, condition: Condition) -> "CameraMode":
        return cls(camera, condition is Condition.GREY)


class Moments(NamedTuple):
    """One method's view of a camera mode."""

    mean: Floats
    damping: NDArray[np.int16]
    """(4 k, d) axes. Whitening takes x to x - A.T @ A @ x, with each metric's columns as A."""
    distinct: Floats
    """The vectors of some people who are not alike."""


@dataclass(frozen=True)
class Statistics:
    people: float
    """About how many different people the sample showed."""
    methods: dict[str, Moments]


def summarise(
    bundle: Bundle, sample: Embeddings, crowd: int = CROWD, who: Ints | None = None
) -> Statistics:
    """Summarise a camera mode's sample, which has every method, with one vote for each person.

    Args:
        crowd: At most the first so many people are kept, to stand for strangers.
        who: Each row's person. Without it, look-alikes count as one.
    """
    if who is None:
        weights = dict(zip(bundle.methods, bundle.fusion.weights[-1].tolist(), strict=True))
        points = np.hstack([weights[name] ** 0.5 * one.vectors for name, one in sample.items()])
        alike = squared_distances(points, points) <= ALIKE * 2 * (points**2).sum(1).mean()
    else:
        alike = who[:, None] == who
    votes = (1 / alike.sum(1)).astype(np.float32)
    people, distinct = float(votes.sum()), np.flatnonzero(~np.tril(alike, -1).any(1))[:crowd]
    shares = votes / people

    def moments(method: Method, embedding: Embedding) -> Moments:
        centre = shares @ embedding.vectors
        centred = (embedding.vectors - centre) * np.sqrt(shares)[:, None]
        damping = np.zeros((min(-(-len(centred) // 4) * 4, AXES), len(centre)), np.int16)
        for span in method.spans:
            axes = _damping(centred[:, span], people)
            damping[: len(axes), span] = np.rint(axes * DAMPING_UNIT)
        return Moments(centre, damping, embedding.vectors[distinct])

    return Statistics(people, {n: moments(bundle.methods[n], one) for n, one in sample.items()})


def hubness_power(people: float | Floats) -> Floats:
    """How far the hubness factor is trusted, from 0 to 1, once a camera has met so many people."""
    return np.asarray(people**2 / (people**2 + CROWD_PEOPLE**2))


class Adaptation:
    """The corrections that follow from every camera mode's statistics. Any other works too."""

    def __init__(self, bundle: Bundle, statistics: Mapping[CameraMode, Statistics]) -> None:
        self._methods, self._correctors = bundle.methods, {}
        if statistics:
            self._correctors = {n: _Corrector(m, n, statistics) for n, m in bundle.methods.items()}

    def correct(self, embeddings: Embeddings, modes: Sequence[CameraMode]) -> Embeddings:
        """Take its camera mode's bias out of each row, for `rank`."""
        if not self._correctors:  # A pooled vector is short, with or without statistics.
            return {
                name: Embedding(self._methods[name].normalise(one.vectors))
                for name, one in embeddings.items()
            }
        rows = _rows_by_mode(modes)
        each = parallel_map if len(modes) > 32 else map  # Fewer would not repay another thread.
        done = each(lambda name: self._correctors[name].correct(embeddings[name], rows), embeddings)
        return dict(zip(embeddings, done, strict=True))


class _Corrector:
    """One method's corrections: centre, whiten, and hold back those who resemble everybody."""

    def __init__(
        self, method: Method, name: str, statistics: Mapping[CameraMode, Statistics]
    ) -> None:
        self._ends = np.array([0, *(span.stop for span in method.spans)], np.uint64)
        self._parts = np.array([metric.squared_length for metric in method.metrics], np.float32)
        self._people = {mode: one.people for mode, one in statistics.items()}
        self._moments = {mode: statistics[mode].methods[name] for mode in sorted(statistics)}
        self._unmet = [(mean, _NO_DAMPING) for mean in self._expected_means()]
        self._biases = {
            mode: (_towards(self._unmet[mode.grey][0], own.mean, self._people[mode]), own.damping)
            for mode, own in self._moments.items()
        }
        self._power = float(hubness_power(max(self._people.values())))
        crowd = self._crowd()
        self._doubled, self._lengths = np.ascontiguousarray(-2 * crowd.T), (crowd**2).sum(1)
        self._usual_room = 0.0
        if len(crowd) > _OWN:
            self._usual_room = float(self._room(crowd[:: 1 + len(crowd) // _USUAL]).mean())

    def correct(self, embedding: Embedding, rows: Mapping[CameraMode, Ints]) -> Embedding:
        vectors, hubness = self._whitened(embedding.vectors, rows), None
        if self._usual_room:
            hubness = (self._usual_room / self._room(vectors)).clip(0.5, 2) ** self._power
        return Embedding(vectors, hubness)

    def _whitened(self, vectors: Floats, rows: Mapping[CameraMode, Ints]) -> Floats:
        out = np.array(vectors, np.float32, order="C")
        for mode, own in rows.items():
            mean, damping = self._biases.get(mode) or self._unmet[mode.grey]
            _whiten(out, own, mean, damping, self._ends, self._parts)
        return out

    def _expected_means(self) -> list[Floats]:
        """What a camera is expected to be like before it shows anyone: by day, then by night."""
        means: list[Floats] = [np.zeros_like(next(iter(self._moments.values())).mean)]
        for grey in (False, True):
            counts = {mode: count for mode, count in self._people.items() if mode.grey == grey}
            total = sum(counts.values())
            mean = sum(self._moments[mode].mean * (n / total) for mode, n in counts.items())
            # One camera cannot tell its own bias from the site's, and all see the same people.
            mean = mean + (means[-1] - mean) / (len(counts) + 1)
            means.append(_towards(means[-1], mean, max(counts.values(), default=0)))
        return means[1:]

    def _crowd(self) -> Floats:
        each = -(-CROWD // len(self._moments))
        parts = {mode: own.distinct[:each] for mode, own in list(self._moments.items())[:CROWD]}
        modes = [mode for mode, part in parts.items() for _ in part]
        return self._whitened(np.vstack(list(parts.values())), _rows_by_mode(modes))

    def _room(self, vectors: Floats) -> Floats:
        return _room(vectors @ self._doubled, np.vecdot(vectors, vectors), self._lengths)


def _rows_by_mode(modes: Sequence[CameraMode]) -> dict[CameraMode, Ints]:
    rows: dict[CameraMode, list[int]] = {}
    for row, mode in enumerate(modes):
        rows.setdefault(mode, []).append(row)
    return {mode: np.array(own) for mode, own in rows.items()}


def _towards(prior: Floats, estimate: Floats, people: float) -> Floats:
    return prior + (estimate - prior) * (people / (people + MEAN_PEOPLE))


def _damping(centred: Floats, people: float) -> Floats:
    """Damp the directions in which a camera's crops vary most: its lighting and its viewpoint.

    The other directions are taken to vary alike, so that a camera costs few numbers.
    """
    count, size = centred.shape
    kept = min(AXES, count, size - 1)
    variances, vectors = np.linalg.eigh(
        centred @ centred.T if count < size else centred.T @ centred
    )
    variances, axes = np.maximum(variances[::-1], 0), vectors[:, ::-1][:, :kept].T
    share = WHITENING * (people / (people + size)) ** 2
    shrunk = (1 - share) * max(variances.sum() / size, 1e-12)
    rest = variances[kept:].sum() / (size - kept)
    scales = ((shrunk + share * rest) / (shrunk + share * variances[:kept])) ** 0.5
    axes = unit(axes @ centred if count < size else axes)
    return np.asarray(axes * np.maximum(1 - scales[:, None], 0) ** 0.5)


@compiled
def _whiten(
    vectors: Floats, rows: Ints, mean: Floats, axes: NDArray[np.int16], ends: Ints, lengths: Floats
) -> None:
    """Centre and whiten some rows in place, and give each metric's part its squared length.

    The axes are orthogonal, so they can take turns. Four at once save passes over the row.
    """
    scale, four = np.float32(DAMPING_UNIT**-2.0), np.empty((4, len(mean)), np.float32)
    p, q, r, s = four[0], four[1], four[2], four[3]
    for part in range(len(lengths)):
        start, end = ends[part], ends[part + 1]
        for row in rows:
            for i in range(start, end):
                vectors[row, i] -= mean[i]
        for first in range(0, min(len(axes), int(end - start)), 4):
            for k in range(4):
                for i in range(start, end):
                    four[k, i] = axes[first + k, i]
            for row in rows:
                x, a = vectors[row], np.float32(0)
                b = c = d = a
                for i in range(start, end):
                    a, b, c, d = a + x[i] * p[i], b + x[i] * q[i], c + x[i] * r[i], d + x[i] * s[i]
                a, b, c, d = a * scale, b * scale, c * scale, d * scale
                for i in range(start, end):
                    x[i] -= a * p[i] + b * q[i] + c * r[i] + d * s[i]
        for row in rows:
            x, length = vectors[row], np.float32(1e-24)
            for i in range(start, end):
                length += x[i] * x[i]
            for i in range(start, end):
                x[i] *= np.sqrt(lengths[part] / length)


@compiled
def _room(products: Floats, ours: Floats, theirs: Floats) -> Floats:
    """Each row's mean distance to its nearest strangers, from -2 x.y and the squared lengths."""
    last, room = _OWN + 1 + round(_NEIGHBOURS * len(theirs)), np.empty_like(ours)
    longest = theirs.max()
    for row in range(len(ours)):
        distances, middle = products[row], ours[row] + longest
        for i in range(len(theirs)):
            distances[i] += ours[row] + theirs[i]
        total = _sum_of_least(distances, last, middle) - _sum_of_least(distances, _OWN, middle)
        room[row] = max(total / (last - _OWN), 0) + 1e-6
    return room


@compiled
def _sum_of_least(values: Floats, count: int, middle: Single) -> Single:
    """Bisect from the middle of their range for a cut with so many below it. A sort is slower."""
    cut, step, zero = middle, middle, np.float32(0)
    for _ in range(24):
        below = short = zero
        for i in range(len(values)):
            below += np.float32(1) if values[i] < cut else zero
        if below == count:
            break
        step /= np.float32(2)
        cut += step if below < count else -step
    for i in range(len(values)):
        short += cut - values[i] if values[i] < cut else zero
    return count * cut - short
