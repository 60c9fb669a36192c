"""Tracks as the site sees them: how they look, where and when they were, and who is known."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.adaptation import CameraMode
from models.arrays import Bools, Floats, Ints, group_means
from models.conditions import Condition
from models.embedding import Embedding, Embeddings, distances, join, take

NOBODY = -1
Names = NDArray[np.str_]
Weights = Mapping[str, float]
"""The default fusion's weight for each method in use."""
PASS_GAP = 30
"""Someone who is out of a camera's sight for longer than so many seconds passes it anew."""


@dataclass(frozen=True)
class Tracks:
    """n tracks. A sighting with no track, or a probe, is a track of its own."""

    embeddings: Embeddings
    """One vector for each track: raw, or corrected and with its hubness."""
    cameras: Names
    """Empty where the camera is not known."""
    first: Floats
    """Unix seconds, as float64. NaN unless the caller gave the time."""
    last: Floats
    qualities: Names
    """From `quality`. A track has the commonest of its crops'."""
    people: Ints
    """A number for each confirmed person, and `NOBODY` for the rest."""
    rejected: Collection[tuple[int, int]] = ()
    """Pairs of rows that the operator says are two people."""
    footage: Floats | None = None
    """(n, 3) for a track with no time, a number for its recording and its seconds in it, or NaN."""

    @classmethod
    def untimed(
        cls, embeddings: Embeddings, modes: Sequence[CameraMode], qualities: Sequence[str]
    ) -> "Tracks":
        """Tracks with no time and no name."""
        cameras = np.array([one.camera or "" for one in modes], str)
        unknown, nobody = np.full(len(modes), np.nan), np.full(len(modes), NOBODY)
        return cls(embeddings, cameras, unknown, unknown, np.array(qualities, str), nobody)

    def __len__(self) -> int:
        return len(self.cameras)

    def __getitem__(self, rows: Ints) -> "Tracks":
        places = {row: place for place, row in enumerate(rows.tolist())} if self.rejected else {}
        return Tracks(
            take(self.embeddings, rows),
            self.cameras[rows],
            self.first[rows],
            self.last[rows],
            self.qualities[rows],
            self.people[rows],
            [(places[a], places[b]) for a, b in self.rejected if a in places and b in places],
            None if self.footage is None else self.footage[rows],
        )

    def beside(self, other: "Tracks") -> "Tracks":
        """These rows, and then the other's. Neither has rejections or footage."""
        fields = "cameras", "first", "last", "qualities", "people"
        both = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in fields)
        return Tracks(join([self.embeddings, other.embeddings]), *both)

    def looking(self, embeddings: Embeddings) -> "Tracks":
        return replace(self, embeddings=embeddings)

    def merged(self, groups: Ints) -> "Tracks":
        """One raw track for the raw rows of each group, in the groups' sorted order."""
        if (groups[:-1] < groups[1:]).all():
            return self
        _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
        means = group_means(groups, *(one.vectors for one in self.embeddings.values()))
        first, last = self.first[firsts], self.last[firsts]
        np.fmin.at(first, places, self.first)
        np.fmax.at(last, places, self.last)
        kinds, kind = np.unique_inverse(self.qualities)
        counts = np.zeros((len(firsts), len(kinds)), int)
        np.add.at(counts, (places, kind), 1)
        embeddings = dict(zip(self.embeddings, map(Embedding, means), strict=True))
        commonest = kinds[counts.argmax(1)]
        return Tracks(embeddings, self.cameras[firsts], first, last, commonest, self.people[firsts])

    @cached_property
    def modes(self) -> list[CameraMode]:
        each = zip(self.cameras.tolist(), self.qualities.tolist(), strict=True)
        return [CameraMode(camera or None, one.endswith(Condition.GREY)) for camera, one in each]

    @cached_property
    def mode_numbers(self) -> Ints:
        """Equal for the tracks of one camera mode."""
        return np.asarray(2 * self.views + np.strings.endswith(self.qualities, Condition.GREY))

    @cached_property
    def camera_names(self) -> Names:
        return np.unique(self.cameras)

    @cached_property
    def views(self) -> Ints:
        """Each track's camera, as an index into `camera_names`."""
        return np.searchsorted(self.camera_names, self.cameras)

    @cached_property
    def known_views(self) -> Ints:
        """The same, but -1 where the camera is not known."""
        return np.where(self.cameras == "", -1, self.views)

    @cached_property
    def by_time(self) -> Ints:
        """The rows that have a time, earliest first."""
        return np.argsort(self.first, kind="stable")[: np.isfinite(self.first).sum()]

    def gaps(self, a: Ints, b: Ints) -> Floats:
        """The seconds from rows `a` to rows `b`, which broadcast."""
        return gaps(self.first[a], self.last[a], self.first[b], self.last[b])

    def same_person(self, a: Ints, b: Ints) -> Bools:
        return np.asarray((self.people[a] == self.people[b]) & (self.people[a] != NOBODY))

    def two_people(self, a: Ints, b: Ints) -> Bools:
        """Which pairs have two names, were rejected, or were in one camera's view together."""
        named = (self.people[a] != NOBODY) & (self.people[b] != NOBODY)
        together = (self.first[a] < self.last[b]) & (self.first[b] < self.last[a])
        if self.footage is not None:
            recording, first, last = self.footage.T
            together |= (recording[a] == recording[b]) & (first[a] < last[b]) & (first[b] < last[a])
        two = named | (together & (self.views[a] == self.views[b]))
        if self.rejected:
            two |= np.isin(np.minimum(a, b) * len(self) + np.maximum(a, b), self._rejected)
        return np.asarray(two & ~self.same_person(a, b) & (a != b))

    @cached_property
    def _rejected(self) -> Ints:
        return np.array([min(pair) * len(self) + max(pair) for pair in self.rejected])


def gaps(first: Floats, last: Floats, then_first: Floats, then_last: Floats) -> Floats:
    """From leaving one track to starting another: 0 if they overlap, negative if it came before."""
    return np.asarray(np.maximum(then_first - last, 0) - np.maximum(first - then_last, 0))


def fused_distances(probes: Embeddings, gallery: Embeddings, weights: Weights) -> Floats:
    """The default fusion's (probes, gallery) distances."""
    each = (np.float32(w) * distances({n: probes[n]}, gallery)[n] for n, w in weights.items())
    return np.asarray(sum(each))
