"""Who is who among some tracks, by agglomerative clustering with a learned linkage.

Each track starts as a set of its own. Sets are joined, surest first, while the bundle's logistic
regression takes them for one person. Only evidence keeps two tracks apart.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from models.adaptation import ALIKE
from models.arrays import Floats, Ints
from models.conditions import Condition
from models.parallel import batches
from models.site.looks import Looks, Pairs, end_to_end, stretch
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.strangers import Strangers, unknown
from models.site.tracks import NOBODY, Tracks

LIKELY = math.log(2)
"""The log odds for a visit. A wrong link hides a person, so it is twice as bad as a missed one."""
_LARGE = 8  # So many tracks have shown someone from every side, and more count as no more.

# These bound the time taken.
_AHEAD = 4096  # A set is compared with so many that follow it. Others are met as sets grow.
_CANDIDATES = 24  # The most alike of those get their odds.
_HOPELESS = -7.0  # Pairs with lower log odds wait until their sets have grown.
_SURE, _STEP = 4.0, 1.0  # Links that are sure, or within a step of the best, are made together.
_SHOWN = 8  # So many of a set's tracks give its times, and may stand for it in a link.


class Link(NamedTuple):
    """Two tracks, by row, that stand for joining their sets."""

    a: int
    b: int
    confidence: float


class Linked(NamedTuple):
    """Each array numbers every track's set by the row of one of its tracks."""

    strict: Ints
    """With only the surest links. It and `loose` give a count its range."""
    likely: Ints
    loose: Ints
    links: list[Link]
    """Those by which `strict` and `loose` differ, least sure first."""


class Join(NamedTuple):
    """Two sets' rows as joined, with the terms of `LinkingPrior` and the log of the sets."""

    a: Ints
    b: Ints
    terms: Floats


def link(scorer: Scorer, tracks: Tracks) -> Linked:
    """Say who is who among some raw tracks, however far apart in time."""
    linker, doubt = Linker(scorer, tracks), scorer.prior.doubt
    strict, sure = linker.join_down_to(LIKELY + doubt), len(linker.joins)
    likely, loose = linker.join_down_to(LIKELY), linker.join_down_to(LIKELY - doubt)
    links = sorted(map(linker.link, linker.joins[sure:]), key=lambda one: abs(one.confidence - 0.5))
    return Linked(strict, likely, loose, links)


class Linker:
    """The sets of some tracks as they grow. Confirmed people are joined from the start."""

    def __init__(self, scorer: Scorer, tracks: Tracks) -> None:
        weights, rows = fusion_weights(scorer.population.bundle), np.arange(len(tracks))
        self.joins: list[Join] = []
        self._tracks, self._walks = tracks, scorer.site.walks
        # The more people there may be, the less likely are any two sets to be one, in proportion.
        self._weights = np.array([*(weight for _, weight in scorer.prior.linking), -1])
        self._own_weights, self._shared_weights = np.split(self._weights, [-2])
        self._strangers = scorer.strangers(weights)
        self._raw_strangers = Strangers.learn(scorer.prior.strangers, 0)
        self._unknown = float(unknown(scorer.population.people))
        self._alone = Looks.of(scorer.correct(tracks), weights, tracks.camera_names)
        self._looks, self._raw = self._alone.take(rows), end_to_end(tracks.embeddings, weights)
        self._numbers, self._sizes = rows.copy(), np.ones(len(rows), int)
        self._distinct = self._sizes.copy()
        self._members = list(rows[:, None])
        self._shown = np.pad(rows[:, None], ((0, 0), (0, _SHOWN - 1)), constant_values=-1)
        self._ends, self._odds = np.empty((2, 0), int), np.empty(0)
        self._looked_at = -1
        firsts: dict[int, int] = {}
        blank_last = np.argsort(tracks.qualities == Condition.BLANK, kind="stable")
        for row in blank_last[tracks.people[blank_last] != NOBODY].tolist():
            if (first := firsts.setdefault(tracks.people[row], row)) != row:
                self._join(first, row)

    def join_down_to(self, least: float) -> Ints:
        """Make every join whose log odds are at least so high, and return each track's set."""
        while True:
            while self._join_best(least):
                pass
            if self._looked_at == len(self.joins):
                return self._numbers.copy()
            self._look_around()

    def link(self, join: Join) -> Link:
        """The two most alike of its tracks, in two cameras if possible, as Review needs them."""
        a, b = join.a[:_SHOWN], join.b[:_SHOWN]
        pairs = Pairs.every(self._alone.take(a), self._alone.take(b))
        i, j = divmod(np.lexsort((-pairs.scores.ravel(), pairs.cameras.ravel()))[0], len(b))
        return Link(int(a[i]), int(b[j]), float(expit(join.terms @ self._weights)))

    def _look_around(self) -> None:
        """Add each set's most alike to the pairs that are considered. Blank crops have none."""
        live = np.flatnonzero(self._sizes * (self._tracks.qualities != Condition.BLANK))
        live = live[np.argsort(self._tracks.first[live], kind="stable")]
        looks, found = self._looks.take(live), [np.empty((2, 0), int)]
        for rows in batches(len(live), 256):
            later = slice(rows.start, rows.stop + _AHEAD)
            scores = self._strangers.normalised(Pairs.every(looks.take(rows), looks.take(later)))
            scores[np.tril_indices(len(scores))] = -np.inf
            last = min(_CANDIDATES, scores.shape[1])
            least = np.partition(scores, -last)[:, [-last]].clip(self._strangers.deviation)
            found.append(live[rows.start + np.array(np.nonzero(scores >= least))])
        ends = np.sort(np.hstack(found), 0)
        ends = ends[:, ~np.isin(self._codes(ends), self._codes(self._ends))]
        odds = self._own_odds(ends)
        kept = odds + self._shared_terms() @ self._shared_weights > _HOPELESS
        self._ends, self._odds = (
            np.hstack([self._ends, ends[:, kept]]),
            np.append(self._odds, odds[kept]),
        )
        self._looked_at = len(self.joins)

    def _join_best(self, least: float) -> bool:
        """Join the surest pairs, each set at most once. Say whether there were any to try."""
        odds = self._odds + self._shared_terms() @ self._shared_weights
        rows = np.flatnonzero(odds >= max(least, min(odds.max(initial=least) - _STEP, _SURE)))
        if not len(rows):
            return False
        rows, grown, chosen = rows[np.argsort(-odds[rows], kind="stable")], set[int](), []
        for row, a, b in zip(rows.tolist(), *self._ends[:, rows].tolist(), strict=True):
            if a in grown or b in grown:
                continue
            if self._walks.apart(self._tracks, self._members[a][:, None], self._members[b]).any():
                self._odds[row] = -np.inf
            else:
                grown.update((a, b))
                chosen.append(row)
        ends = self._ends[:, chosen]
        terms = np.hstack([self._own_terms(*ends), np.tile(self._shared_terms(), (len(chosen), 1))])
        for a, b, own in zip(*ends.tolist(), terms, strict=True):
            self.joins.append(Join(self._members[a], self._members[b], own))
            self._join(a, b)
        self._renew(ends[0])
        return True

    def _join(self, a: int, b: int) -> None:
        copies, both = self._raw[a] @ self._raw[b] > 1 - ALIKE, self._distinct[[a, b]]
        self._distinct[[a, b]] = both.max() if copies else both.sum(), 0  # Near-copies add no view.
        share = self._sizes[b] / (self._sizes[a] + self._sizes[b])
        for means in (*self._looks, self._raw):
            means[a] += share * (means[b] - means[a])
        self._numbers[self._members[b]] = a
        self._members[a] = own = np.concatenate([self._members[a], self._members[b]])
        self._sizes[[a, b]] = len(own), 0
        self._shown[a, : len(own)] = own[:_SHOWN]

    def _renew(self, grown: Ints) -> None:
        """Hold each pair of sets once, with its odds. One that is two people stays so."""
        ends = np.sort(self._numbers[self._ends], 0)
        two = ends[0] != ends[1]
        codes, places = np.unique_inverse(self._codes(ends[:, two]))
        odds = np.full(len(codes), np.inf)
        np.minimum.at(odds, places, self._odds[two])
        self._ends, self._odds = np.array(divmod(codes, len(self._numbers))), odds
        stale = np.isin(self._ends, grown).any(0) & np.isfinite(odds)
        odds[stale] = self._own_odds(self._ends[:, stale])

    def _codes(self, ends: Ints) -> Ints:
        return np.asarray(ends[0] * len(self._numbers) + ends[1])

    def _own_odds(self, ends: Ints) -> Floats:
        """The part of the log odds that depends on the two sets alone."""
        parts = [self._own_terms(*ends[:, some]) for some in batches(ends.shape[1] or 1, 128)]
        return np.asarray(np.vstack(parts) @ self._own_weights)

    def _own_terms(self, a: Ints, b: Ints) -> Floats:
        """The first terms of `LinkingPrior`."""
        pairs = Pairs.rowwise(self._looks.take(a), self._looks.take(b))
        sizes = np.sort(np.minimum([self._distinct[a], self._distinct[b]], _LARGE) ** -0.5, 0)
        ours, theirs = self._raw[a], self._raw[b]
        cosines = np.vecdot(ours, theirs) * stretch(ours) * stretch(theirs)
        raw = self._raw_strangers.normalised(pairs._replace(scores=cosines))
        score, ones = self._strangers.normalised(pairs), np.ones(len(a))
        early = self._unknown * np.array([ones, score, raw])
        return np.column_stack([ones, score, *early, pairs.cameras, *self._timing(a, b), *sizes])

    def _timing(self, a: Ints, b: Ints) -> Floats:
        if not self._walks or not len(a):
            return np.zeros((2, len(a)))
        ours, theirs = (self._shown[one, : self._sizes[one].max()] for one in (a, b))
        ours, theirs = ours[:, :, None], theirs[:, None]
        real = (ours >= 0) & (theirs >= 0)
        possible = self._walks.within_reach(self._tracks, ours, theirs) & real
        evidence = self._walks.among(self._tracks, ours, theirs) * real
        mean = np.log1p(np.expm1(evidence).sum((1, 2)) / real.sum((1, 2)))
        return np.array([possible.any((1, 2)), mean])

    def _shared_terms(self) -> Floats:
        """The last two, which are the same for every pair and change with every join."""
        sets, regulars = np.count_nonzero(self._sizes), np.count_nonzero(self._distinct > 2)
        return np.array([self._unknown * regulars / (sets + 1), np.log(sets or 1)])
