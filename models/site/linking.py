"""Who is who among some tracks, by agglomerative clustering with a learned linkage.

Each track starts as a set of its own. Sets are joined, surest first, while the bundle's logistic
regression takes them for one person. Only evidence keeps two tracks apart.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from models.arrays import Floats, Ints
from models.conditions import Condition
from models.parallel import batches
from models.site.linkage import SHOWN, Linkage
from models.site.scorer import Scorer
from models.site.tracks import NOBODY, Tracks

LIKELY = 0.3
"""The log odds for a visit. They are above even, because a wrong link hides a person."""

# These bound the time taken.
_AHEAD = 4096  # A set is compared with so many that follow it. Others are met as sets grow.
_CANDIDATES = 24  # The most alike of those get their odds.
_HOPELESS = -7.0  # Pairs with lower log odds wait until their sets have grown.
_SURE, _STEP = 4.0, 1.0  # Links that are sure, or within a step of the best, are made together.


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
    links: Iterator[Link]
    """Those by which `strict` and `loose` differ, least sure first. Each is made when taken."""


class Join(NamedTuple):
    """Two sets' rows as joined, with their `Linkage.terms`."""

    a: Ints
    b: Ints
    terms: Floats


def link(scorer: Scorer, tracks: Tracks) -> Linked:
    """Say who is who among some raw tracks, however far apart in time."""
    linker, doubt = Linker(scorer, tracks), scorer.prior.doubt
    strict, sure = linker.join_down_to(LIKELY + doubt), len(linker.joins)
    likely, loose = linker.join_down_to(LIKELY), linker.join_down_to(LIKELY - doubt)
    doubtful = sorted(linker.joins[sure:], key=lambda join: abs(linker.odds(join)))
    return Linked(strict, likely, loose, map(linker.link, doubtful))


class Linker:
    """Finds the sets to join. Confirmed people are joined from the start."""

    def __init__(self, scorer: Scorer, tracks: Tracks) -> None:
        self.joins: list[Join] = []
        self._tracks, self._walks, self._sets = tracks, scorer.site.walks, Linkage(scorer, tracks)
        self._numbers = np.arange(len(tracks))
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

    def odds(self, join: Join) -> float:
        """Its log odds when it was made."""
        return float(join.terms @ self._sets.weights)

    def link(self, join: Join) -> Link:
        """The two most alike of its tracks, in two cameras if possible, as Review needs them."""
        ends = self._sets.most_alike(join.a[:SHOWN], join.b[:SHOWN])
        return Link(*ends, float(expit(self.odds(join))))

    def _look_around(self) -> None:
        """Add each set's most alike to the pairs that are considered. Blank crops have none."""
        live = np.flatnonzero(self._sets.sizes * (self._tracks.qualities != Condition.BLANK))
        live = live[np.argsort(self._tracks.first[live], kind="stable")]
        strangers, found = self._sets.strangers, [np.empty((2, 0), int)]
        for rows in batches(len(live), 256):
            later = slice(rows.start, rows.stop + _AHEAD)
            scores = strangers.normalised(self._sets.every(live[rows], live[later]))
            scores[np.tril_indices(len(scores))] = -np.inf
            last = min(_CANDIDATES, scores.shape[1])
            least = np.partition(scores, -last)[:, [-last]].clip(strangers.deviation)
            found.append(live[rows.start + np.array(np.nonzero(scores >= least))])
        ends = np.sort(np.hstack(found), 0)
        ends = ends[:, ~np.isin(self._codes(ends), self._codes(self._ends))]
        odds = self._own_odds(ends)
        kept = odds + self._sets.shared_odds() > _HOPELESS
        self._ends = np.hstack([self._ends, ends[:, kept]])
        self._odds = np.append(self._odds, odds[kept])
        self._looked_at = len(self.joins)

    def _join_best(self, least: float) -> bool:
        """Join the surest pairs, each set at most once. Say whether there were any to try."""
        odds, members = self._odds + self._sets.shared_odds(), self._sets.members
        rows = np.flatnonzero(odds >= max(least, min(odds.max(initial=least) - _STEP, _SURE)))
        if not len(rows):
            return False
        rows, grown, chosen = rows[np.argsort(-odds[rows], kind="stable")], set[int](), []
        for row, a, b in zip(rows.tolist(), *self._ends[:, rows].tolist(), strict=True):
            if a in grown or b in grown:
                continue
            if self._walks.apart(self._tracks, members[a][:, None], members[b]).any():
                self._odds[row] = -np.inf
            else:
                grown.update((a, b))
                chosen.append(row)
        ends = self._ends[:, chosen]
        for a, b, terms in zip(*ends.tolist(), self._sets.terms(*ends), strict=True):
            self.joins.append(Join(members[a], members[b], terms))
            self._join(a, b)
        self._renew(ends[0])
        return True

    def _join(self, a: int, b: int) -> None:
        self._numbers[self._sets.members[b]] = a
        self._sets.join(a, b)

    def _renew(self, grown: Ints) -> None:
        """Hold each pair of sets once, with its odds. One that is two people stays so."""
        ends = np.sort(self._numbers[self._ends], 0)
        two = np.flatnonzero(ends[0] != ends[1])
        two = two[np.argsort(self._odds[two], kind="stable")]
        kept = two[np.unique(self._codes(ends[:, two]), return_index=True)[1]]
        self._ends, self._odds = ends[:, kept], self._odds[kept]
        stale = np.isin(self._ends, grown).any(0) & np.isfinite(self._odds)
        self._odds[stale] = self._own_odds(self._ends[:, stale])

    def _codes(self, ends: Ints) -> Ints:
        return np.asarray(ends[0] * len(self._numbers) + ends[1])

    def _own_odds(self, ends: Ints) -> Floats:
        some = batches(ends.shape[1] or 1, 128)
        return np.hstack([self._sets.own_odds(*ends[:, rows]) for rows in some])
