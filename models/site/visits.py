"""Linking one day's tracks into visits, with no threshold to choose.

A pair's score is how rarely strangers look so alike, plus the evidence of its gap in time, both as
logarithms. Where the day holds twice as many pairs of some score as strangers would give, a pair is
as likely one person as not. Visits are joined down to that score, best first, and each is compared
by its tracks' pooled vector, which is a better likeness than any one of them.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import expit

from models.arrays import Floats, Ints
from models.site.site import Site
from models.site.tracks import NOBODY, Points, Tracks, Weights
from models.site.walks import MOST_EVIDENCE

AHEAD = 8192
"""A track is compared with this many that follow it. Longer visits are joined through others."""
_LEVELS = (2.0, 0.0, -2.0)  # The log odds down to which the three linkings join.
_CANDIDATES, _BLOCK = 16, 256
_CLOSE = -3.0  # Only pairs closer than all but this log share of strangers are scored.
_SCORES = np.arange(3, 32, 0.1)
_LEAST_EXCESS = 3
_POOLING = 0.45  # Pooled strangers are also more alike. Believing more lets look-alikes snowball.
_COMPANIONS = 1.5  # Strangers who pass together are more alike than any two.


SILENCE, LONGEST = 6 * 3600, 24 * 3600
"""A visit ends after a silence that is shorter than a night and longer than any break in a day's
work. Someone who is never away that long has a new visit after a day and a night. In seconds."""

Numbers = tuple[int, int, int]
"""A track's strict, likely and loose visit. Each lies within the next."""
Span = tuple[float, float]
"""A first and a last time, in Unix seconds."""
Owner = str | int
"""Whom an answer about a track holds for: its person, or else its own id."""


class Link(NamedTuple):
    """Two tracks, by row, that stand for joining their visits."""

    a: int
    b: int
    confidence: float
    joined: bool


class Visits(NamedTuple):
    """Each array numbers every track's visit by the row of one of its tracks."""

    strict: Ints
    """With only the links that are seven times likelier than not."""
    likely: Ints
    loose: Ints
    """With the links that are up to seven times less likely, too."""
    links: list[Link]
    """Those made and those nearly made, least sure first. Confirmed ones are left out."""


def link(site: Site, tracks: Tracks, weights: Weights) -> Visits:
    """Link the refined tracks that began on one day. Tracks with no time are linked by looks."""
    if not len(tracks):
        nothing = np.empty(0, int)
        return Visits(nothing, nothing, nothing, [])
    points = Points.of(tracks.embeddings, weights)
    pairs, even = _candidates(site, tracks, points, weights)
    linker = _Linker(site, tracks, points, weights, pairs)
    links, numbers = [], []
    for level in _LEVELS:
        for a, b, score in linker.join_down_to(even + level):
            links.append(Link(a, b, float(expit(score - even)), level >= 0))
        numbers.append(linker.numbers.copy())
    strict, likely, loose = numbers
    return Visits(strict, likely, loose, sorted(links, key=lambda one: abs(one.confidence - 0.5)))


def stretches(times: Mapping[int, Span]) -> list[tuple[list[int], Span]]:
    """Part some ids where a visit would end. The parts, each with its span, are in order."""
    parts: list[tuple[list[int], Span]] = []
    for id in sorted(times, key=lambda id: (times[id], id)):
        first, last = times[id]
        if parts:
            ids, (began, ended) = parts[-1]
            if first - ended <= SILENCE and max(last, ended) - began <= LONGEST:
                ids.append(id)
                parts[-1] = ids, (began, max(last, ended))
                continue
        parts.append(([id], (first, last)))
    return parts


def cut(numbers: Mapping[int, Numbers], times: Mapping[int, Span]) -> dict[int, Numbers]:
    """Cut who is who, given by track, into visits, and number each by its lowest id.

    The likely visits are cut first, so that no doubtful link moves their ends.
    """
    likely, spans = _cut({id: own[1] for id, own in numbers.items()}, times)
    strict, _ = _cut({id: (own[0], likely[id]) for id, own in numbers.items()}, times)
    loose, _ = _cut({head: numbers[head][2] for head in spans}, spans)
    return {id: (strict[id], likely[id], loose[likely[id]]) for id in numbers}


def _cut(
    groups: Mapping[int, Hashable], times: Mapping[int, Span]
) -> tuple[dict[int, int], dict[int, Span]]:
    """Each id's visit, and each visit's span."""
    members = defaultdict[Hashable, dict[int, Span]](dict)
    for id, group in groups.items():
        members[group][id] = times[id]
    parts = {min(part[0]): part for own in members.values() for part in stretches(own)}
    visits = {id: head for head, (ids, _) in parts.items() for id in ids}
    return visits, {head: span for head, (_, span) in parts.items()}


def obey(
    numbers: Mapping[int, Numbers],
    times: Mapping[int, Span],
    owners: Mapping[int, Owner],
    rejected: Collection[tuple[Owner, Owner]],
) -> dict[int, Numbers]:
    """Mend the three linkings of some whole visits, given by track, without linking.

    A person's visits are joined as far as `cut` allows. One that would hold two people falls back
    to its stricter parts.
    """
    ids, lowest = sorted(numbers), dict[Owner, int]()
    mended = [{id: lowest.setdefault(owners[id], id) for id in ids}]
    apart = [(lowest[a], lowest[b]) for a, b in rejected if a in lowest and b in lowest and a != b]
    for level in range(3):
        stricter, groups, firsts = mended[-1], DisjointSet(ids), dict[int, int]()
        for id in ids:
            groups.merge(id, stricter[id])
            groups.merge(id, firsts.setdefault(numbers[id][level], id))
        wrong = {groups[a] for a, b in apart if groups.connected(a, b)}
        named = Counter(groups[id] for owner, id in lowest.items() if isinstance(owner, str))
        wrong.update(group for group, persons in named.items() if persons > 1)
        heads = {groups[id]: id for id in reversed(ids)}
        mended.append({i: stricter[i] if groups[i] in wrong else heads[groups[i]] for i in ids})
    _, strict, likely, loose = mended
    return cut({id: (strict[id], likely[id], loose[id]) for id in ids}, times)


class _Pairs(NamedTuple):
    a: Ints
    b: Ints
    scores: Floats
    evidence: Floats


def _candidates(
    site: Site, tracks: Tracks, points: Points, weights: Weights
) -> tuple[_Pairs, float]:
    """Each track's best pairs with later ones, and the score at which the odds are even."""
    order, rng = np.argsort(tracks.first, kind="stable"), np.random.default_rng(0)
    close = site.calibration.reach(weights, _CLOSE)
    levels = np.linspace(0, MOST_EVIDENCE, 36)
    found, expected, kept = np.zeros(len(_SCORES)), np.zeros(len(_SCORES)), []
    for start in range(0, len(order), _BLOCK):
        rows, later = order[start : start + _BLOCK], order[start : start + _BLOCK + AHEAD]
        distances = points.distances(rows, later)
        i, j = np.nonzero(np.triu(distances < close, 1))
        a, b = rows[i], later[j]
        shares = site.calibration.log_shares(
            weights,
            distances[i, j],
            tracks.qualities[a],
            tracks.qualities[b],
            tracks.views[a] == tracks.views[b],
        )
        evidence = site.walks.among(tracks, a, b)
        scores = np.where(shares <= _CLOSE, evidence - shares, 0)
        found += len(scores) - np.searchsorted(np.sort(scores), _SCORES)
        best = np.lexsort((-scores, i))
        best = best[np.arange(len(i)) - np.searchsorted(i, i) < _CANDIDATES]
        kept.append((a[best], b[best], scores[best], evidence[best]))

        i, j = rng.integers([[len(rows)], [len(later)]], size=(2, 20_000))
        chance = site.walks.among(tracks, rows[i[i < j]], later[j[i < j]])
        counts = np.bincount(np.rint(chance / levels[1]).astype(int), minlength=len(levels))
        rates = np.exp(np.minimum(levels - _SCORES[:, None], _CLOSE))
        expected += _COMPANIONS * rates @ counts * (distances.size / len(i))
    even = _SCORES[np.argmax(expected < 0.1)]  # Even a day of strangers has hardly a pair above.
    if (excess := found - 2 * expected).max() > _LEAST_EXCESS:
        even = min(even, _SCORES[excess.argmax()])
    a, b, scores, evidence = map(np.concatenate, zip(*kept, strict=True))
    rows = np.flatnonzero(scores > max(even + 2 * _LEVELS[-1], 0))
    return _Pairs(a[rows], b[rows], scores[rows], evidence[rows]), float(even)


class _Edge(NamedTuple):
    """Between two visits: their best pair of tracks, and the sum of their pairs' evidence."""

    score: float
    a: int
    b: int
    evidence: float


class _Linker:
    """Greedy agglomeration over the candidate pairs. Confirmed people are joined first."""

    def __init__(
        self, site: Site, tracks: Tracks, points: Points, weights: Weights, pairs: _Pairs
    ) -> None:
        self._site, self._tracks, self._points, self._weights = site, tracks, points, weights
        self.numbers = np.arange(len(tracks))
        self._members = {row: [row] for row in range(len(tracks))}
        self._sizes, self._gains = np.ones(len(tracks)), np.ones(len(tracks))
        self._views = tracks.views.copy()
        self._metric = np.maximum(-points.factors, 0)
        self._lengths = np.sqrt(np.einsum("ij,ij,j->i", *[points.vectors] * 2, self._metric))
        self._edges: list[dict[int, _Edge]] = [{} for _ in range(len(tracks))]
        self._heap: list[tuple[float, int, int, float]] = []
        for a, b, score, evidence in zip(*(column.tolist() for column in pairs), strict=True):
            self._edges[a][b] = self._edges[b][a] = _Edge(score, a, b, evidence)
            self._heap.append((-score, a, b, 2))
        heapq.heapify(self._heap)
        firsts: dict[int, int] = {}
        for row in np.flatnonzero(tracks.people != NOBODY).tolist():
            if (first := firsts.setdefault(tracks.people[row], row)) != row:
                self._join(first, row)
        for first in firsts.values():
            self._rescore(first)

    def join_down_to(self, least: float) -> list[tuple[int, int, float]]:
        joined = []
        while self._heap and -self._heap[0][0] >= least:
            score, a, b, size = heapq.heappop(self._heap)
            if b not in self._edges[a] or size != self._sizes[a] + self._sizes[b]:
                continue  # One of them has grown since.
            ours, theirs = np.array(self._members[a]), np.array(self._members[b])
            edge = self._edges[a].pop(b)
            del self._edges[b][a]
            if not self._site.walks.apart(self._tracks, ours[:, None], theirs).any():
                joined.append((edge.a, edge.b, -score))
                a, b = (a, b) if len(ours) >= len(theirs) else (b, a)
                self._join(a, b)
                self._rescore(a)
        return joined

    def _join(self, a: int, b: int) -> None:
        vectors, looks = self._points.vectors, self._metric > 0
        share = self._sizes[b] / (self._sizes[a] + self._sizes[b])
        ours, theirs = (np.where(looks, vectors[r] / self._gains[r], vectors[r]) for r in (a, b))
        mean = ours + share * (theirs - ours)
        self._lengths[a] += share * (self._lengths[b] - self._lengths[a])
        self._gains[a] = (self._lengths[a] / (np.sqrt(mean**2 @ self._metric) + 1e-9)) ** _POOLING
        vectors[a] = np.where(looks, mean * self._gains[a], mean)
        self._sizes[a] += self._sizes[b]
        if self._views[a] != self._views[b]:
            self._views[a] = -1 - a
        self.numbers[self._members[b]] = a
        self._members[a] += self._members.pop(b)
        for other, edge in self._edges[b].items():
            del self._edges[other][b]
            if other != a:
                if known := self._edges[a].get(other):
                    edge = max(edge, known)._replace(evidence=edge.evidence + known.evidence)
                self._edges[a][other] = self._edges[other][a] = edge
        self._edges[b] = {}

    def _rescore(self, a: int) -> None:
        others, qualities = np.array([*self._edges[a]], int), self._tracks.qualities
        shares = self._site.calibration.log_shares(
            self._weights,
            self._points.distances(np.array([a]), others)[0],
            qualities[[a]],
            qualities[others],
            self._views[others] == self._views[a],
        )
        evidence = np.array([edge.evidence for edge in self._edges[a].values()])
        evidence = evidence / (self._sizes[a] * self._sizes[others])
        scores = evidence - shares
        sizes = self._sizes[a] + self._sizes[others]
        for score, other, size in zip(
            scores.tolist(), others.tolist(), sizes.tolist(), strict=True
        ):
            if score > 0:
                heapq.heappush(self._heap, (-score, a, other, size))
