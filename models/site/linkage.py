"""The odds that two sets of tracks are one person, by the bundle's logistic regression."""

import numpy as np

from models.adaptation import ALIKE, hubness_power
from models.arrays import Floats, Ints
from models.site.looks import Looks, Pairs, camera_shares, end_to_end, stretch
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.strangers import unknown
from models.site.tracks import PASS_GAP, Tracks

SHOWN = 8
"""So many of a set's tracks give its times, which bounds the time taken."""
_MANY = 8  # So many passes have shown someone from every side, and more count as no more.
_VISITOR = 2  # Someone who only comes and goes passes at most so often. Others are regulars.
_SHARED = 3  # The last so many terms are the same for every pair.


class Linkage:
    """Sets of raw tracks as they grow. Each starts as one track, and goes by that track's row."""

    def __init__(self, scorer: Scorer, tracks: Tracks) -> None:
        weights, rows = fusion_weights(scorer.population.bundle), np.arange(len(tracks))
        self.strangers = scorer.strangers(weights)
        corrected = scorer.correct(tracks)
        self._alone, self._views = Looks.of(corrected, weights), corrected.known_views
        self._looks, self.members = self._alone.take(rows), list(rows[:, None])
        self.sizes, self._passes = np.ones((2, len(rows)), int)
        self._tracks, self._walks = tracks, scorer.site.walks
        self._raw = end_to_end(tracks.embeddings, weights)
        self._raw_strangers = scorer.expected_strangers
        self._unknown = float(unknown(scorer.population.people))
        self._crowded = float(hubness_power(scorer.population.people))
        self._shown = np.pad(rows[:, None], ((0, 0), (0, SHOWN - 1)), constant_values=-1)
        # The more people there may be, the less likely are any two sets to be one, in proportion.
        self.weights = np.array([*(weight for _, weight in scorer.prior.linking), -1])

    def join(self, a: int, b: int) -> None:
        """Move the second set into the first."""
        self.members[a] = own = np.concatenate([self.members[a], self.members[b]])
        copies, both = self._raw[a] @ self._raw[b] > 1 - ALIKE, self._passes[[a, b]]
        passes = min(both.max() if copies else both.sum(), self._passes_by_time(own), _MANY)
        share = self.sizes[b] / len(own)
        for means in (*self._looks, self._raw):
            means[a] += share * (means[b] - means[a])
        self.sizes[[a, b]], self._passes[[a, b]] = (len(own), 0), (passes, 0)
        self._shown[a, : len(own)] = own[:SHOWN]

    def every(self, a: Ints, b: Ints) -> Pairs:
        """Each of some sets with each of some others."""
        cameras = self._cameras(a) @ self._cameras(b).T
        return Pairs.every(self._looks.take(a), self._looks.take(b), cameras)

    def most_alike(self, a: Ints, b: Ints) -> tuple[int, int]:
        """One of each of two lots of tracks, in two cameras if possible."""
        ours, theirs = self._views[a, None], self._views[b]
        cameras = (ours == theirs) | (ours < 0) | (theirs < 0)
        pairs = Pairs.every(self._alone.take(a), self._alone.take(b), cameras)
        i, j = divmod(np.lexsort((-pairs.scores.ravel(), pairs.cameras.ravel()))[0], len(b))
        return int(a[i]), int(b[j])

    def terms(self, a: Ints, b: Ints) -> Floats:
        """For pairs of sets, the terms of `LinkingPrior` and then the log of the number of sets."""
        return np.hstack([self._own_terms(a, b), np.tile(self._shared_terms(), (len(a), 1))])

    def own_odds(self, a: Ints, b: Ints) -> Floats:
        """The part of their log odds that holds until one of the two sets grows."""
        return np.asarray(self._own_terms(a, b) @ self.weights[:-_SHARED])

    def shared_odds(self) -> float:
        """The rest, which changes with every join."""
        return float(self._shared_terms() @ self.weights[-_SHARED:])

    def _own_terms(self, a: Ints, b: Ints) -> Floats:
        ours, theirs = self._looks.take(a), self._looks.take(b)
        pairs = Pairs.rowwise(ours, theirs, np.vecdot(self._cameras(a), self._cameras(b)))
        tighter = np.maximum(*(np.vecdot(one.vectors, one.vectors) for one in (ours, theirs)))
        raw_a, raw_b = self._raw[a], self._raw[b]
        raw = pairs._replace(scores=np.vecdot(raw_a, raw_b) * stretch(raw_a) * stretch(raw_b))
        fewer, more = np.sort([self._passes[a], self._passes[b]], 0)
        walks, timing = self._timing(a, b)  # With more passes, a missed walk says less.
        score, ones = self.strangers.normalised(pairs), np.ones(len(a))
        early = self._unknown * np.array([ones, score, self._raw_strangers.normalised(raw)])
        late = self._crowded * np.array([ones, score, -self.strangers.log_shares(pairs)])
        sizes = more**-0.5, fewer**-0.5, 1 - tighter
        return np.column_stack(
            [ones, score, *early, *late, pairs.cameras, walks / more, timing, *sizes]
        )

    def _cameras(self, sets: Ints) -> Floats:
        """Their `camera_shares`, which would take too much room if they were kept for all sets."""
        each, places = np.unique_inverse(sets)
        rows = np.concatenate([each[:0], *(self.members[one] for one in each.tolist())])
        owners = np.arange(len(each)).repeat(self.sizes[each])
        return camera_shares(owners, self._views[rows], len(self._tracks.camera_names))[places]

    def _timing(self, a: Ints, b: Ints) -> Floats:
        if not self._walks or not len(a):
            return np.zeros((2, len(a)))
        ours, theirs = (self._shown[one, : self.sizes[one].max()] for one in (a, b))
        ours, theirs = ours[:, :, None], theirs[:, None]
        real = (ours >= 0) & (theirs >= 0)
        possible = self._walks.within_reach(self._tracks, ours, theirs) & real
        evidence = self._walks.among(self._tracks, ours, theirs) * real
        mean = np.log1p(np.expm1(evidence).sum((1, 2)) / real.sum((1, 2)))
        return np.array([possible.any((1, 2)), mean])

    def _passes_by_time(self, rows: Ints) -> int:
        """Tracks that follow one another in one camera are one pass, which a tracker has cut."""
        views = self._tracks.views
        rows = rows[np.lexsort((self._tracks.first[rows], views[rows]))]
        a, b = rows[:-1], rows[1:]
        follows = (views[a] == views[b]) & (self._tracks.gaps(a, b) <= PASS_GAP)
        return len(rows) - int(follows.sum())

    def _shared_terms(self) -> Floats:
        passes = self._passes
        regulars = passes[passes > _VISITOR].sum() / (passes.sum() + 1)
        sets = np.log(np.count_nonzero(passes) or 1)
        return np.array([regulars, regulars * self._unknown, sets])
