"""How long people take between cameras, learned from appearance alone.

Two tracks that are each other's nearest between their cameras are often one person. Where such
matches pile up at some gap in time, beyond their share of all pairs with that gap, there is a walk.
No shape is assumed and gaps are signed, so wrong clocks, overlaps and several routes all fit.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.fft

from models.arrays import Bools, Floats, Ints
from models.site.tracks import Names, Points, Tracks, Weights, gaps, windows

REACH = 4000
"""No walk is longer than this many seconds, with clocks that may be an hour apart."""
MOST_EVIDENCE = 7.0
"""The most that a time can add to the log odds of a match."""
USUAL = 3.0
"""With this much evidence, a gap counts as a usual walk."""
STRAYING = 0.1  # The share of people who are taken to keep to no walk.
_STEP = 2
_JOINED = 300  # Spans of time that are this close are searched as one.
_BINS = 2 * REACH // _STEP + 1
_WIDTHS = np.array([2, 6, 18, 54, 162]) / _STEP
_FOLDS, _RUNS = 5, 20
_LEAST_GAIN = 16.0  # In held-out log-likelihood, which counts each coincidence twice.
_LAGS = np.append(0, np.outer([-1, 1], np.arange(15, 120, 10)))  # Longer than passes, not rushes.
_SURE_OVERLAP = 4  # Standard deviations, since a large site tries thousands of pairs of cameras.


class Walk(NamedTuple):
    """One direction between two cameras, for people to read."""

    origin: str
    destination: str
    seconds: float
    """The median, by the cameras' own clocks."""
    pairs: int


@dataclass(frozen=True)
class Walks:
    cameras: Names
    """Sorted."""
    links: Ints
    """(w, 2) positions in `cameras`, the lower first. A camera can be linked to itself."""
    tables: Floats
    """(w, bins) the evidence at each gap from the first camera to the second."""
    usual: Floats
    """(w, 2, 2) the median seconds and the number of matches: forwards, then backwards."""
    crowds: Floats
    """(cameras,) the sum of exp(evidence) - 1 over the tracks around a typical track there."""

    def __len__(self) -> int:
        return len(self.links)

    def __iter__(self) -> Iterator[Walk]:
        for (a, b), both in zip(self.cameras[self.links].tolist(), self.usual, strict=True):
            for ends, (seconds, pairs) in zip(((a, b), (b, a)), both.tolist(), strict=True):
                if a != b and pairs >= max(1, 0.1 * both[:, 1].sum()):
                    yield Walk(*ends, seconds, round(pairs))

    def only(self, cameras: Collection[str]) -> "Walks":
        """The walks among some of the cameras."""
        kept = np.array([name in cameras for name in self.cameras.tolist()], bool)
        rows = kept[self.links].all(1)
        links = (kept.cumsum() - 1)[self.links[rows]]
        return Walks(
            self.cameras[kept], links, self.tables[rows], self.usual[rows], self.crowds[kept]
        )

    def concern(self, probe: Tracks) -> bool:
        """False if there can be no evidence, for want of walks or of times."""
        return bool(self and np.isfinite(probe.first).any())

    def places(self, cameras: Names) -> Ints:
        """Number cameras for `at`. Those that no walk was learned for share the last number."""
        return np.array([self._places.get(one, len(self.cameras)) for one in cameras.tolist()], int)

    def at(self, origins: Ints, destinations: Ints, seconds: Floats) -> Floats:
        """The evidence, from 0 to `MOST_EVIDENCE`, for arrays that broadcast. NaN gives 0."""
        rows, table = self._lookup
        return np.asarray(table[rows[origins, destinations], _bins(seconds)])

    def evidence(self, probes: Tracks, gallery: Tracks) -> Floats:
        """Return the (probes, gallery) evidence for a search, which counts none within a camera.

        It would favour whoever stood near the probe, and the question is where else they went.
        """
        seconds = gaps(probes.first[:, None], probes.last[:, None], gallery.first, gallery.last)
        ours, theirs = self.places(probes.cameras)[:, None], self.places(gallery.cameras)
        return np.asarray(self.at(ours, theirs, seconds) * (ours != theirs))

    def taken(self, probe: Tracks, matches: Tracks) -> list[Walk | None]:
        """For each match, the walk by which its time is usual for someone seen as the probe."""
        if not self.concern(probe):
            return [None] * len(matches)
        evidence, taken = self.evidence(probe, matches), list[Walk | None]()
        for column, row in enumerate(evidence.argmax(0).tolist()):
            walk = None
            if evidence[row, column] >= USUAL:
                ends = str(probe.cameras[row]), str(matches.cameras[column])
                ends = ends if matches.first[column] >= probe.first[row] else ends[::-1]
                walk = self._by_ends.get(ends) or self._by_ends.get(ends[::-1])
            taken.append(walk)
        return taken

    def windows(self, probe: Tracks) -> list[tuple[float, float, set[str]]]:
        """Separate spans of time, each with its cameras, that hold what is a walk from a probe."""
        timed = zip(
            *(one.tolist() for one in (probe.cameras, probe.first, probe.last)), strict=True
        )
        spans = sorted(
            (first + least, last + most, other)
            for camera, first, last in timed
            for other, least, most in self._gaps.get(camera, ())
            if not math.isnan(first)
        )
        windows: list[tuple[float, float, set[str]]] = []
        for start, end, camera in spans:
            if windows and start <= windows[-1][1] + _JOINED:
                began, until, cameras = windows.pop()
                windows.append((began, max(end, until), cameras | {camera}))
            else:
                windows.append((start, end, {camera}))
        return windows

    def among(self, tracks: Tracks, a: Ints, b: Ints) -> Floats:
        """The evidence between rows that broadcast, within a camera too."""
        return self.at(*self._ends(tracks, a, b), tracks.gaps(a, b))

    def within_reach(self, tracks: Tracks, a: Ints, b: Ints) -> Bools:
        """Which pairs have a walk between their two cameras, and times that could have shown it."""
        walked = (self._lookup[0][self._ends(tracks, a, b)] >= 0) & (
            tracks.views[a] != tracks.views[b]
        )
        return np.asarray(walked & (np.abs(tracks.gaps(a, b)) <= REACH))

    def apart(self, tracks: Tracks, a: Ints, b: Ints) -> Bools:
        """Which pairs cannot be one person: known to be two, or a walk apart at one time."""
        if not self:
            return tracks.two_people(a, b)
        distant = self._distant[self._ends(tracks, a, b)] & (tracks.gaps(a, b) == 0)
        return np.asarray((distant & ~tracks.same_person(a, b)) | tracks.two_people(a, b))

    def _ends(self, tracks: Tracks, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        places = self.places(tracks.camera_names)
        return places[tracks.views[a]], places[tracks.views[b]]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.cameras.tolist())}

    @cached_property
    def _distant(self) -> Bools:
        """Which two cameras have a walk between them that nobody makes in no time."""
        rows, table = self._lookup
        two = ~np.eye(len(rows), dtype=bool)
        return np.asarray(two & (rows >= 0) & (table[rows, _BINS // 2] < 1))

    @cached_property
    def _by_ends(self) -> dict[tuple[str, str], Walk]:
        return {(walk.origin, walk.destination): walk for walk in self}

    @cached_property
    def _gaps(self) -> dict[str, list[tuple[str, float, float]]]:
        """From each camera, the others with the least and the most gap that has some evidence."""
        found = defaultdict(list)
        for (a, b), table in zip(self.cameras[self.links].tolist(), self.tables, strict=True):
            if a != b and len(seconds := (np.flatnonzero(table >= 1) - _BINS // 2) * _STEP):
                found[a].append((b, float(seconds[0]), float(seconds[-1])))
                found[b].append((a, float(-seconds[-1]), float(-seconds[0])))
        return found

    @cached_property
    def _lookup(self) -> tuple[Ints, Floats]:
        rows = np.full((len(self.cameras) + 1,) * 2, -1)
        rows[self.links[:, 1], self.links[:, 0]] = len(self) + np.arange(len(self))
        rows[self.links[:, 0], self.links[:, 1]] = np.arange(len(self))
        return rows, np.pad(np.vstack([self.tables, self.tables[:, ::-1]]), ((0, 1), (0, 1)))


NO_WALKS = Walks(
    np.empty(0, str), np.empty((0, 2), int), np.empty((0, _BINS)), np.empty((0, 2, 2)), np.empty(0)
)


def mutual_matches(
    tracks: Tracks, weights: Weights, walks: Walks | None = None, weight: float = 0
) -> tuple[Ints, Ints]:
    """Pairs of rows that are each other's nearest in their two cameras, within `REACH`.

    Each track is in one pair at most for each camera, so a thing that is detected all day long
    counts for little. Each pair is given both ways round. Walks help, if they are given.
    """
    timed = tracks[tracks.by_time]
    points, rows = Points.of(timed.embeddings, weights), np.arange(len(timed))
    nearest = np.full((len(timed), timed.views.max(initial=0) + 1), -1)
    for block, window in windows(timed.first, timed.last, REACH):
        a, b = rows[block, None], rows[window]
        distances, began = points.distances(block, window), timed.first[block.start]
        times = (one[side] - began for side in (a, b) for one in (timed.first, timed.last))
        seconds = gaps(*(one.astype(np.float32) for one in times))
        if walks:
            places = walks.places(timed.camera_names)[timed.views]
            distances -= weight * walks.at(places[a], places[b], seconds)
        distances[(np.abs(seconds) > REACH) | (a == b)] = np.inf
        for view in np.unique(timed.views[b]):
            columns = np.flatnonzero(timed.views[b] == view)
            own = distances[:, columns]
            nearest[block, view] = np.where(own.min(1) < np.inf, b[columns[own.argmin(1)]], -1)
    a, views = np.nonzero(nearest >= 0)
    b = nearest[a, views]
    mutual = (nearest[b, timed.views[a]] == a) & ~timed.two_people(a, b)
    return tracks.by_time[a[mutual]], tracks.by_time[b[mutual]]


def learn_walks(tracks: Tracks, matches: tuple[Ints, Ints]) -> Walks:
    """Learn from `mutual_matches` that no walk has helped to choose."""
    cameras, (a, b) = tracks.camera_names, matches
    members = [tracks.by_time[tracks.views[tracks.by_time] == v] for v in range(len(cameras))]
    codes = tracks.views[a] * len(cameras) + tracks.views[b]
    links, excesses, exposures = [], [], []
    for code in np.unique(codes[tracks.views[a] <= tracks.views[b]]):
        origin, destination = divmod(code, len(cameras))
        own = np.flatnonzero(codes == code)
        own = own[np.argsort(np.minimum(tracks.first[a[own]], tracks.first[b[own]]))]
        exposure = _all_gaps(tracks, members[origin], members[destination])
        excess = _excess(_bins(tracks.gaps(a[own], b[own])), exposure, 1 + (origin == destination))
        if excess is None and origin != destination and not tracks.gaps(a[own], b[own]).all():
            excess = _overlap(tracks, members[origin], members[destination], exposure)
        if excess is not None:
            links.append((origin, destination))
            excesses.append(excess)
            exposures.append(exposure)
    ends = np.array(links, int).reshape(-1, 2)
    rates, pairs = np.reshape(excesses, (-1, _BINS)), np.reshape(exposures, (-1, _BINS))
    floor = STRAYING * (rates * pairs).sum() / max(pairs.sum(), 1) + 1e-12
    tables = np.minimum(np.log1p(rates / floor), MOST_EVIDENCE).astype(np.float32)
    around = (np.expm1(tables) * pairs).sum(1) * (ends[:, 0] != ends[:, 1])
    totals = np.bincount(ends.ravel(), around.repeat(2), len(cameras))
    crowds = totals / np.maximum([len(rows) for rows in members], 1)
    usual = np.reshape([[_usual(one), _usual(one[::-1])] for one in rates * pairs], (-1, 2, 2))
    return Walks(cameras, ends, tables, usual, crowds)


def _bins(seconds: Floats) -> Ints:
    """Gaps beyond reach, and unknown ones, go in one more bin."""
    return np.where(np.abs(seconds) <= REACH, np.rint(seconds / _STEP) + _BINS // 2, _BINS).astype(
        np.int32
    )


def _all_gaps(tracks: Tracks, a: Ints, b: Ints) -> Floats:
    """What chance gives: how many pairs of any two tracks have each gap."""
    counts = np.zeros(_BINS + 1)
    for start in range(0, len(a), 256):
        rows = a[start : start + 256]
        near = (tracks.last[b] >= tracks.first[rows[0]] - REACH) & (
            tracks.first[b] <= tracks.last[rows].max() + REACH
        )
        bins = _bins(tracks.gaps(rows[:, None], b[near]))
        counts += np.bincount(bins[rows[:, None] != b[near]], minlength=_BINS + 1)
    return counts[:_BINS]


def _excess(bins: Ints, exposure: Floats, repeats: int) -> Floats | None:
    """The share of pairs at each gap that match, above a flat rate; None if chance explains it.

    Kernels of several widths are mixed so as best to predict matches held out from them. Those are
    held out in runs of time, because one person or one group gives several alike.
    """
    folds = np.arange(len(bins)) * _RUNS // len(bins) % _FOLDS
    counts = np.bincount(folds * _BINS + bins, minlength=_FOLDS * _BINS).reshape(_FOLDS, _BINS)
    kept = np.vstack([counts.sum(0) - counts, counts.sum(0)])
    rates = _smooth(kept) / (_smooth(exposure[None]) + 1e-3)
    rates = np.concatenate([rates, np.ones_like(rates[:1])])
    rates /= np.maximum(rates @ exposure, 1e-12)[..., None]
    held, mix = rates[:, folds, bins], np.full(len(rates), 1 / len(rates))
    for _ in range(200):
        mix *= (held / (mix @ held)).mean(1)
    if np.log(mix @ held / held[-1]).sum() < _LEAST_GAIN * repeats:
        return None
    rate = len(bins) * mix @ rates[:, -1]
    # Wrong matches fall anywhere. Half of all pairs are taken to be too far apart for a walk.
    order = np.argsort(rate)
    typical = rate[order[np.searchsorted(exposure[order].cumsum(), exposure.sum() / 2)]]
    return np.asarray(np.maximum(rate - 1.5 * typical, 0))


def _overlap(tracks: Tracks, a: Ints, b: Ints, exposure: Floats) -> Floats | None:
    """Like `_excess`, for two views that fill and empty together. That needs no looks.

    The seconds that their tracks share are compared with those if one clock were a little wrong.
    """
    times = np.append(tracks.first[b], tracks.last[b])
    order = np.argsort(times, kind="stable")
    in_view = np.where(order < len(b), 1, -1).cumsum()
    seconds = np.append(0, (in_view[:-1] * np.diff(times[order])).cumsum())
    left, came = (
        np.interp(t[a] + _LAGS[:, None], times[order], seconds) for t in (tracks.last, tracks.first)
    )
    shared, *chance = (left - came).sum(1).tolist()
    # One coincidence is worth a track's length, and chance is never surer than that.
    error = math.hypot(np.std(chance), np.median(tracks.last[a] - tracks.first[a]))
    if shared <= np.mean(chance) + _SURE_OVERLAP * error:
        return None
    excess = np.zeros_like(exposure)
    excess[_BINS // 2] = 1 - np.mean(chance) / shared
    return excess


def _smooth(counts: Floats) -> Floats:
    """Return (widths, rows, bins): each row under each Gaussian kernel."""
    size = 2 * scipy.fft.next_fast_len(_BINS // 2 + 4 * int(_WIDTHS[-1]))
    kernels = np.exp(-2 * (np.pi * _WIDTHS[:, None, None] * scipy.fft.rfftfreq(size)) ** 2)
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(counts, size) * kernels)[..., :_BINS].clip(0))


def _usual(matches: Floats) -> tuple[float, float]:
    """The median gap, and the number of matches, of those that go forwards."""
    total = matches[_BINS // 2 :].cumsum() - matches[_BINS // 2] / 2
    return float(_STEP * np.searchsorted(total, total[-1] / 2)), float(total[-1])
