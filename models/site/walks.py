"""How long people take between cameras, learned from appearance alone.

Two tracks that are each other's nearest between their cameras are often one person. Where such
matches pile up at some gap in time, beyond their share of all pairs with that gap, there is a walk.
No shape is assumed and gaps are signed, so wrong clocks, overlaps and several routes all fit.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import scipy.fft

from models.arrays import Bools, Floats, Ints
from models.features.canvas import compiled
from models.parallel import batches
from models.site.tracks import Names, Points, Tracks, Weights, gaps, windows

REACH = 4000
"""No walk is longer than this many seconds, with clocks that may be an hour apart."""
MOST_EVIDENCE = 7.0
"""The most that a time can add to the log odds of a match."""
USUAL = 3.0
"""With this much evidence, a gap counts as a usual walk."""
STRAYING = 0.1  # The share of people who are taken to keep to no walk.
_STEP = 2
_FAR = np.float32(1e30)  # Compiled code assumes that there is no infinity.
_CODE = 2**31  # Makes one number of two cameras' places.
_JOINED = 300  # Spans of time that are this close are searched as one.
_BINS = 2 * REACH // _STEP + 1
_WIDTHS = np.array([2, 6, 18, 54, 162]) / _STEP
_FOLDS, _RUNS = 5, 20
_LEAST_GAIN = 16.0  # In held-out log-likelihood, which counts each coincidence twice.
_FEW_GAPS = 1000  # Up to so many, a bound on that gain is found sooner than the gain.
_AT_ONCE = 32  # Cameras. Matching takes room for every track in each.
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
        return np.asarray(self._table[self._rows(origins, destinations), _bins(seconds)])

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

    def across(self, tracks: Tracks, a: Ints, b: Ints, seconds: Floats) -> Floats:
        """The same for each of some rows with each of many, given their gaps."""
        places = self.places(tracks.camera_names)
        rows = self._rows(places[tracks.views[a], None], places)[:, tracks.views[b]]
        return np.asarray(self._table[rows, _bins(seconds)])

    def within_reach(self, tracks: Tracks, a: Ints, b: Ints) -> Bools:
        """Which pairs have a walk between their two cameras, and times that could have shown it."""
        origins, destinations = self._ends(tracks, a, b)
        walked = (self._rows(origins, destinations) >= 0) & (origins != destinations)
        return np.asarray(walked & (np.abs(tracks.gaps(a, b)) <= REACH))

    def apart(self, tracks: Tracks, a: Ints, b: Ints) -> Bools:
        """Which pairs cannot be one person: known to be two, or a walk apart at one time."""
        if not self:
            return tracks.two_people(a, b)
        origins, destinations = self._ends(tracks, a, b)
        rows = self._rows(origins, destinations)
        distant = (origins != destinations) & (rows >= 0) & (self._table[rows, _BINS // 2] < 1)
        distant &= tracks.gaps(a, b) == 0
        return np.asarray((distant & ~tracks.same_person(a, b)) | tracks.two_people(a, b))

    def _ends(self, tracks: Tracks, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        places = self.places(tracks.camera_names)
        return places[tracks.views[a]], places[tracks.views[b]]

    def _rows(self, origins: Ints, destinations: Ints) -> Ints:
        """The rows of `_table`, and -1 where there is no walk."""
        (codes, rows), wanted = self._codes, origins * _CODE + destinations
        found = codes.searchsorted(wanted)
        return np.where(codes[found] == wanted, rows[found], -1)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.cameras.tolist())}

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
    def _codes(self) -> tuple[Ints, Ints]:
        """The links both ways, in order and with their rows. A last code lies beyond any."""
        both = np.vstack([self.links, self.links[:, ::-1], [len(self.cameras) + 1, 0]])
        return np.unique(both @ [_CODE, 1], return_index=True)

    @cached_property
    def _table(self) -> Floats:
        return np.pad(np.vstack([self.tables, self.tables[:, ::-1]]), ((0, 1), (0, 1)))


NO_WALKS = Walks(
    np.empty(0, str), np.empty((0, 2), int), np.empty((0, _BINS)), np.empty((0, 2, 2)), np.empty(0)
)


def mutual_matches(
    tracks: Tracks, weights: Weights, walks: Walks | None = None, weight: float = 0
) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of rows that are each other's nearest in their two cameras, within `REACH`.

    Each track is in one pair at most for each camera, so a thing that is detected all day long
    counts for little. Each pair is given both ways round, in lots by the camera of its second.
    Walks help, if they are given.
    """
    timed = tracks[tracks.by_time]
    points, views = Points.of(timed.embeddings, weights), timed.views
    for some in batches(len(timed.camera_names), _AT_ONCE):
        own = np.flatnonzero((some.start <= views) & (views < some.stop))
        shape = len(timed), len(timed.camera_names[some])
        least, partners = np.full(shape, _FAR), np.full(shape, -1)
        for rows, window in windows(timed.first, timed.last, own, REACH):
            distances, began = points.distances(rows, window), timed.first[rows[0]]
            a, b = rows[:, None], np.arange(window.start, window.stop)
            times = (one[side] - began for side in (a, b) for one in (timed.first, timed.last))
            seconds = gaps(*(one.astype(np.float32) for one in times))
            if walks:
                distances -= weight * walks.across(timed, rows, b, seconds)
            distances[(np.abs(seconds) > REACH) | (a == b)] = _FAR
            ours = views[rows] - some.start
            _meet(distances, rows, ours, views[b], least[window], partners[window])
        a, b = np.nonzero(partners >= 0)[0], partners[partners >= 0]
        kept = ~timed.two_people(a, b)
        yield tracks.by_time[a[kept]], tracks.by_time[b[kept]]


@compiled
def _meet(
    distances: Floats, rows: Ints, ours: Ints, theirs: Ints, least: Floats, partners: Ints
) -> None:
    """Note each column's nearest row in each of our cameras, or -1 if that row has a nearer."""
    for i in range(len(rows)):
        nearest = np.full(theirs.max() + 1, -1)
        for j, view in enumerate(theirs):
            if nearest[view] < 0 or distances[i, j] < distances[i, nearest[view]]:
                nearest[view] = j
        for j, view in enumerate(theirs):
            if distances[i, j] < least[j, ours[i]]:
                least[j, ours[i]] = distances[i, j]
                partners[j, ours[i]] = rows[i] if nearest[view] == j else -1


def learn_walks(tracks: Tracks, matches: Iterable[tuple[Ints, Ints]]) -> Walks:
    """Learn from `mutual_matches` that no walk has helped to choose."""
    cameras, timed = tracks.camera_names, tracks.by_time
    sizes = np.bincount(tracks.views[timed], minlength=len(cameras))
    members = np.split(timed[np.argsort(tracks.views[timed], kind="stable")], sizes.cumsum())
    found = {}
    for origin, destination, bins, at_once in _worth_trying(tracks, matches, sizes):
        a, b = members[origin], members[destination]
        exposure = _all_gaps(tracks.first, tracks.last, a, b)
        excess = _excess(bins, exposure, 1 + (origin == destination))
        if excess is None and origin != destination and at_once:
            excess = _overlap(tracks, a, b, exposure)
        if excess is not None:
            found[origin, destination] = excess, exposure
    links = sorted(found)
    ends = np.array(links, int).reshape(-1, 2)
    rates, pairs = np.reshape([found[one] for one in links], (-1, 2, _BINS)).swapaxes(0, 1)
    floor = STRAYING * (rates * pairs).sum() / max(pairs.sum(), 1) + 1e-12
    tables = np.minimum(np.log1p(rates / floor), MOST_EVIDENCE).astype(np.float32)
    around = (np.expm1(tables) * pairs).sum(1) * (ends[:, 0] != ends[:, 1])
    totals = np.bincount(ends.ravel(), around.repeat(2), len(cameras))
    crowds = totals / np.maximum(sizes, 1)
    usual = np.reshape([[_usual(one), _usual(one[::-1])] for one in rates * pairs], (-1, 2, 2))
    return Walks(cameras, ends, tables, usual, crowds)


def _worth_trying(
    tracks: Tracks, matches: Iterable[tuple[Ints, Ints]], sizes: Ints
) -> Iterator[tuple[int, int, Ints, bool]]:
    """Two cameras, their matches' bins in order of time, and whether any was in both at once.

    A match gains at most the log of the number of pairs, so too few of them can show no walk.
    """
    for a, b in matches:
        seconds, began = tracks.gaps(a, b), np.minimum(tracks.first[a], tracks.first[b])
        bins, codes = _bins(seconds), tracks.views[a] * _CODE + tracks.views[b]
        order, (pairs, counts) = codes.argsort(kind="stable"), np.unique(codes, return_counts=True)
        (origins, destinations), ends = np.divmod(pairs, _CODE), counts.cumsum()
        at_once = np.isin(pairs, codes[seconds == 0])
        enough = counts * np.log(sizes[origins] * sizes[destinations]) >= _LEAST_GAIN
        enough &= _RUNS // _FOLDS % counts != 0  # These all fall in one fold, and predict nothing.
        for at in np.flatnonzero((origins <= destinations) & (enough | at_once)).tolist():
            own = order[ends[at] - counts[at] : ends[at]]
            yield origins[at], destinations[at], bins[own[began[own].argsort()]], at_once[at]


def _bins(seconds: Floats) -> Ints:
    """Gaps beyond reach, and unknown ones, go in one more bin."""
    return np.where(np.abs(seconds) <= REACH, np.rint(seconds / _STEP) + _BINS // 2, _BINS).astype(
        np.int32
    )


@compiled
def _all_gaps(first: Floats, last: Floats, a: Ints, b: Ints) -> Floats:
    """What chance gives: how many pairs of any two tracks fall in each of the `_bins`."""
    counts = np.zeros(_BINS)
    for i in a:
        for j in b:
            seconds = max(first[j] - last[i], 0) - max(first[i] - last[j], 0)
            if i != j and abs(seconds) <= REACH:
                counts[round(seconds / _STEP) + _BINS // 2] += 1
    return counts


def _excess(bins: Ints, exposure: Floats, repeats: int) -> Floats | None:
    """The share of pairs at each gap that match, above a flat rate; None if chance explains it.

    Kernels of several widths are mixed so as best to predict matches held out from them. Those are
    held out in runs of time, because one person or one group gives several alike.
    """
    folds = np.arange(len(bins)) * _RUNS // len(bins) % _FOLDS
    if _most_gain(bins, folds, exposure, _kernels()) < _LEAST_GAIN * repeats:
        return None
    counts = np.bincount(folds * _BINS + bins, minlength=_FOLDS * _BINS).reshape(_FOLDS, _BINS)
    kept = np.vstack([counts.sum(0) - counts, counts.sum(0)])
    rates = _smooth(kept).clip(0) / (_smooth(exposure[None]).clip(0) + 1e-3)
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


@compiled
def _most_gain(bins: Ints, folds: Ints, exposure: Floats, kernels: Floats) -> float:
    """The gain of `_excess` if each match had its best kernel. No mixture has more."""
    gaps = np.flatnonzero(exposure)
    if len(gaps) > _FEW_GAPS:
        return float(_FAR)
    best, near, pairs = np.ones(len(bins)), np.zeros(_FOLDS), exposure[gaps].sum()
    for kernel in kernels:
        held, totals = np.zeros(len(bins)), np.full(_FOLDS, 1e-12)
        for gap in gaps:
            matched = around = 0.0
            for other in bins:
                matched += kernel[abs(gap - other)]
            if matched < 1e-4:  # Leaving a gap out can only raise the bound.
                continue
            for other in gaps:
                around += exposure[other] * kernel[abs(gap - other)]
            near[:] = matched
            for i in range(len(bins)):
                near[folds[i]] -= kernel[abs(gap - bins[i])]
            for fold in range(_FOLDS):
                near[fold] = max(near[fold], 0) / (max(around, 0) + 1e-3)
                totals[fold] += exposure[gap] * near[fold]
            for i in range(len(bins)):
                held[i] += near[folds[i]] * (bins[i] == gap)
        for i in range(len(bins)):
            best[i] = max(best[i], pairs * held[i] / totals[folds[i]])
    return float(np.log(best).sum())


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
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(counts, size) * kernels)[..., :_BINS])


@cache
def _kernels() -> Floats:
    return np.ascontiguousarray(_smooth(np.eye(1, _BINS))[:, 0])


def _usual(matches: Floats) -> tuple[float, float]:
    """The median gap, and the number of matches, of those that go forwards."""
    total = matches[_BINS // 2 :].cumsum() - matches[_BINS // 2] / 2
    return float(_STEP * np.searchsorted(total, total[-1] / 2)), float(total[-1])
