"""How alike two tracks look, or two sets of tracks that are each taken for one person."""

from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Ints, group_means, unit
from models.embedding import Embeddings
from models.prior import Flaws
from models.site.tracks import Tracks, Weights

_FLAWS = np.array(Flaws._fields)


class Looks(NamedTuple):
    """Means over the tracks of each of n sets."""

    vectors: Floats
    """(n, d) all methods end to end, of unit length for a single track."""
    hubness: Floats
    flaws: Floats
    """(n, flaws) the share that has each."""

    @classmethod
    def of(cls, tracks: Tracks, weights: Weights) -> "Looks":
        """A set for each track."""
        each = [(tracks.embeddings[name], weight) for name, weight in weights.items()]
        says = np.array([w * np.vecdot(one.vectors, one.vectors) for one, w in each]) + 1e-12
        factors = [np.ones(len(one)) if one.hubness is None else one.hubness for one, _ in each]
        parts = (
            end_to_end(tracks.embeddings, weights),
            (says * factors).sum(0) / says.sum(0),
            np.strings.find(tracks.qualities[:, None], _FLAWS) >= 0,
        )
        return cls(*(np.asarray(one, np.float32) for one in parts))

    def take(self, rows: Ints | slice) -> "Looks":
        return Looks(*(one[rows] for one in self))

    def pooled(self, sets: Ints) -> "Looks":
        """The mean of the rows that share each number, in order of number."""
        return Looks(*group_means(sets, *self))


class Pairs(NamedTuple):
    """Some pairs of sets, in an array of any shape."""

    scores: Floats
    """For two tracks their cosine, less what hubness adds to their distance. A copy scores 1."""
    cameras: Floats
    """The share of their pairs of tracks that are from one camera."""
    flaws: Floats
    """(..., flaws) the share in which both have each flaw."""

    @classmethod
    def every(cls, a: Looks, b: Looks, cameras: Floats) -> "Pairs":
        """Each of one side with each of the other, given the products of their `camera_shares`."""
        cosines = a.vectors @ b.vectors.T * (stretch(a.vectors)[:, None] * stretch(b.vectors))
        scores = 1 - (1 - cosines) * (a.hubness[:, None] * b.hubness)
        return cls(scores, np.minimum(cameras, 1), a.flaws[:, None] * b.flaws)

    @classmethod
    def rowwise(cls, a: Looks, b: Looks, cameras: Floats) -> "Pairs":
        """Each of one side with the same row of the other."""
        cosines = np.vecdot(a.vectors, b.vectors) * stretch(a.vectors) * stretch(b.vectors)
        scores = 1 - (1 - cosines) * a.hubness * b.hubness
        return cls(scores, np.minimum(cameras, 1), a.flaws * b.flaws)


def camera_shares(sets: Ints, views: Ints, cameras: int) -> Floats:
    """Return the (sets, cameras) share of each set's tracks in each camera.

    Args:
        sets: A number from 0 for each track's set.
        views: Likewise for its camera, or -1 for an unknown one, which could be any.
    """
    sizes = np.bincount(sets)
    shares = np.zeros((len(sizes), cameras + 1), np.float32)
    np.add.at(shares, (sets, views), (1 / sizes[sets]).astype(np.float32))
    return shares[:, :-1] + shares[:, -1:]


def end_to_end(embeddings: Embeddings, weights: Weights) -> Floats:
    """Unit vectors whose distances are in proportion to the default fusion's."""
    return unit(np.hstack([embeddings[n].vectors * np.float32(w**0.5) for n, w in weights.items()]))


def stretch(means: Floats) -> Floats:
    """The factor that takes a mean of unit vectors half-way back to unit length.

    Left short, large sets would score low with everybody, and at unit length high with strangers.
    """
    return np.asarray(np.maximum(np.vecdot(means, means), 1e-12) ** -0.25)
