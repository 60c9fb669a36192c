"""Correcting for each camera without labels, from nothing but its own sightings.

Statistics are a function of what the gallery holds now, and no stored vector depends on them.
Each correction fades out as the people behind it get fewer.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.linalg

from models.arrays import Floats, Ints, squared_distances
from models.bundle import Bundle
from models.conditions import Condition
from models.embedding import Embedding, Embeddings
from models.methods import Method

SAMPLE = 256
"""A scene is summarised by this many of its sightings: those with the lowest `hash_order`."""
ALIKE = 0.15  # Of the distance between strangers. Closer sightings count as one person.
MEAN_PEOPLE = 8  # A mean counts for half once it rests on this many people.
WHITENING = 0.7  # The most that a scene's own covariance counts, against an even spread.
CROWD, CROWD_PEOPLE = 512, 60
_OWN, _NEIGHBOURS = 2, 0.04  # Of the crowd, the nearest may be the same person; the next are not.
_USUAL = 64  # About this many of the crowd set the scale of its distances.

_Value = TypeVar("_Value", float, Floats)


class CameraMode(NamedTuple):
    """A camera by day or by night. Its pictures share a bias."""

    camera: str | None
    grey: bool

    @classmethod
    def of(cls, camera: str | None, condition: Condition) -> "CameraMode":
        return cls(camera, condition is Condition.GREY)


class Moments(NamedTuple):
    """One method's view of a scene."""

    mean: Floats
    """The mean vector, followed by the mean codes."""
    whitening: Floats
    spread: float
    """The squared length of a centred and whitened vector, as a share of a stored one's."""
    distinct: Floats
    """The vectors of people who are not alike."""


@dataclass(frozen=True)
class Statistics:
    people: float
    """About how many different people the sample showed."""
    methods: dict[str, Moments]


class Lookup(NamedTuple):
    """How to find a probe's nearest among a scene's vectors as they are stored."""

    vectors: Floats
    scale: float
    """Squared distances to `vectors`, times this, can be compared between scenes."""


def summarise(bundle: Bundle, sample: Embeddings) -> Statistics:
    """Summarise a scene's sample, which has every method. Look-alikes share one vote."""
    weights = dict(zip(bundle.methods, bundle.fusion.weights[-1].tolist(), strict=True))
    points = np.hstack([weights[name] ** 0.5 * one.vectors for name, one in sample.items()])
    alike = squared_distances(points, points) <= ALIKE * 2 * (points**2).sum(1).mean()
    votes = (1 / alike.sum(1)).astype(np.float32)
    people, distinct = float(votes.sum()), ~np.tril(alike, -1).any(1)
    shares = votes / people

    def moments(method: Method, embedding: Embedding) -> Moments:
        vectors = embedding.vectors
        centre = shares @ vectors
        centred = (vectors - centre) * np.sqrt(shares)[:, None]
        blocks = [_whitening(centred[:, span], people) for span in method.spans]
        whitening = scipy.linalg.block_diag(*blocks).astype(np.float32)
        spread = ((centred @ whitening) ** 2).sum() / max((vectors**2).sum(1).mean(), 1e-12)
        mean = np.concatenate([centre, shares @ embedding.codes])
        return Moments(mean, whitening, _towards(1.0, float(spread), people), vectors[distinct])

    return Statistics(people, {n: moments(bundle.methods[n], one) for n, one in sample.items()})


class Adaptation:
    """The corrections that follow from every scene's statistics. Any other scene works too."""

    def __init__(self, bundle: Bundle, statistics: Mapping[CameraMode, Statistics]) -> None:
        self._methods = {
            name: _Corrector(method, name, statistics) for name, method in bundle.methods.items()
        }
        self._active = bool(statistics)

    def correct(self, embeddings: Embeddings, scenes: Sequence[CameraMode]) -> Embeddings:
        """Take its scene's bias out of each row, for `rank`."""
        if not self._active:
            return embeddings
        members: dict[CameraMode, list[int]] = {}
        for row, scene in enumerate(scenes):
            members.setdefault(scene, []).append(row)
        rows = {scene: np.array(own) for scene, own in members.items()}
        return {name: self._methods[name].correct(one, rows) for name, one in embeddings.items()}

    def lookups(
        self, method: str, probe: Embedding, scenes: Collection[CameraMode]
    ) -> dict[CameraMode, Lookup]:
        """Move a corrected probe into each scene. This is close enough to choose a shortlist."""
        return self._methods[method].lookups(probe.vectors, scenes)


class _Corrector:
    """One method's corrections: centre, whiten, and hold back those who resemble everybody."""

    def __init__(
        self, method: Method, name: str, statistics: Mapping[CameraMode, Statistics]
    ) -> None:
        self._method = method
        self._people = {scene: one.people for scene, one in statistics.items()}
        self._moments = {scene: statistics[scene].methods[name] for scene in sorted(statistics)}
        self._means: dict[CameraMode, Floats] = {}

    def correct(self, embedding: Embedding, rows: Mapping[CameraMode, Ints]) -> Embedding:
        vectors, codes = np.empty_like(embedding.vectors), np.empty_like(embedding.codes)
        for scene, own in rows.items():
            vectors[own] = self._whitened(embedding.vectors.take(own, 0), scene)
            if codes.size:
                mean_codes = self._mean(scene)[self._method.dimensions :]
                self._method.centre_codes(embedding.codes, own, mean_codes, codes)
        vectors = self._method.normalise(vectors)
        return Embedding(vectors, codes, self._hubness(vectors))

    def lookups(self, probe: Floats, scenes: Collection[CameraMode]) -> dict[CameraMode, Lookup]:
        lookups = dict.fromkeys(scenes, Lookup(probe, 1.0))
        if known := {scene: self._moments[scene] for scene in scenes if scene in self._moments}:
            moved = self._method.normalise(np.array([probe @ m.whitening for m in known.values()]))
            moved *= np.sqrt([[[own.spread]] for own in known.values()], dtype=np.float32)
            moved += np.array([self._mean(scene)[: probe.shape[1]] for scene in known])[:, None]
            for (scene, own), vectors in zip(known.items(), moved, strict=True):
                lookups[scene] = Lookup(vectors, 1 / own.spread)
        return lookups

    def _whitened(self, vectors: Floats, scene: CameraMode) -> Floats:
        centred = vectors - self._mean(scene)[: vectors.shape[1]]
        own = self._moments.get(scene)
        return centred @ own.whitening if own else centred

    def _mean(self, scene: CameraMode) -> Floats:
        if (mean := self._means.get(scene)) is None:
            mean = self._site_means[scene.grey]
            if own := self._moments.get(scene):
                mean = self._means[scene] = _towards(mean, own.mean, self._people[scene])
        return mean

    @cached_property
    def _site_means(self) -> list[Floats]:
        """What a scene is expected to be like before it shows anyone: by day, then by night."""
        means: list[Floats] = [np.zeros(self._method.dimensions + self._method.code_size, "f4")]
        for grey in (False, True):
            counts = {scene: count for scene, count in self._people.items() if scene.grey == grey}
            total = sum(counts.values())
            mean = sum(self._moments[scene].mean * (n / total) for scene, n in counts.items())
            # One camera cannot tell its own bias from the site's, and all see the same people.
            mean = mean + (means[-1] - mean) / (len(counts) + 1)
            means.append(_towards(means[-1], mean, max(counts.values(), default=0)))
        return means[1:]

    @cached_property
    def _crowd(self) -> Floats:
        each = -(-CROWD // len(self._moments))
        scenes = list(self._moments.items())[:CROWD]
        whitened = [self._whitened(own.distinct[:each], scene) for scene, own in scenes]
        return self._method.normalise(np.vstack(whitened))

    @cached_property
    def _crowd_terms(self) -> tuple[Floats, Floats]:
        """The crowd's side of a squared distance, which every search shares."""
        return np.ascontiguousarray(-2 * self._crowd.T), (self._crowd**2).sum(1)

    @cached_property
    def _usual_room(self) -> float:
        return float(self._room(self._crowd[:: 1 + len(self._crowd) // _USUAL]).mean())

    def _room(self, vectors: Floats) -> Floats:
        """The mean distance to the nearest strangers in the crowd."""
        last = _OWN + 1 + round(_NEIGHBOURS * len(self._crowd))
        doubled, lengths = self._crowd_terms
        distances = vectors @ doubled
        distances += lengths
        distances.sort()
        own = np.einsum("ij,ij->i", vectors, vectors)
        return np.asarray((distances[:, _OWN:last].mean(1) + own).clip(0) + 1e-6)

    def _hubness(self, vectors: Floats) -> Floats | None:
        if len(self._crowd) <= _OWN:
            return None
        people = max(self._people.values())
        power = people**2 / (people**2 + CROWD_PEOPLE**2)
        return np.asarray((self._usual_room / self._room(vectors)).clip(0.5, 2) ** power)


def _towards(prior: _Value, estimate: _Value, people: float) -> _Value:
    return prior + (estimate - prior) * (people / (people + MEAN_PEOPLE))


def _whitening(centred: Floats, people: float) -> Floats:
    """Damp the directions in which a scene varies most: its lighting and its viewpoint."""
    variances, axes = np.linalg.eigh(centred.T @ centred)
    share = WHITENING * (people / (people + len(variances))) ** 2
    scales = (1 - share + share * variances.clip(0) / max(variances.mean(), 1e-12)) ** -0.5
    return np.asarray(axes * scales @ axes.T)
