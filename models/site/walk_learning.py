"""Learning how long people take between cameras, from appearance alone.

Two tracks that are each other's nearest between their cameras are often one person. Where such
matches pile up at some gap in time, beyond their share of all pairs with that gap, there is a walk.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import scipy.fft

from models.arrays import Floats, Ints
from models.embedding import take
from models.features.canvas import compiled
from models.parallel import batches
from models.site.tracks import Tracks, Weights, fused_distances, gaps
from models.site.walks import BINS, CODE, MOST_EVIDENCE, REACH, STEP, Walks, gap_bins

STRAYING = 0.1  # The share of people who are taken to keep to no walk.
_FAR = np.float32(1e30)  # Compiled code assumes that there is no infinity.
_WIDTHS = np.array([2, 6, 18, 54, 162]) / STEP
_FOLDS, _RUNS = 5, 20
_LEAST_GAIN = 16.0  # In held-out log-likelihood, which counts each coincidence twice.
_FEW_GAPS = 1000  # Up to so many, a bound on that gain is found sooner than the gain.
_AT_ONCE = 32  # Cameras. Matching takes room for every track in each.
_LAGS = np.append(0, np.outer([-1, 1], np.arange(15, 120, 10)))  # Longer than passes, not rushes.
_SURE_OVERLAP = 4  # Standard deviations, since a large site tries thousands of pairs of cameras.


def mutual_matches(
    tracks: Tracks, weights: Weights, walks: Walks | None = None, weight: float = 0
) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of rows that are each other's nearest in their two cameras, within `REACH`.

    Each track is in one pair at most for each camera, so a thing that is detected all day long
    counts for little. Each pair is given both ways round, in lots by the camera of its second.
    Walks help, if they are given.
    """
    timed = tracks[tracks.by_time]
    looks, views = timed.embeddings, timed.views
    for some in batches(len(timed.camera_names), _AT_ONCE):
        own = np.flatnonzero((some.start <= views) & (views < some.stop))
        shape = len(timed), len(timed.camera_names[some])
        least, partners = np.full(shape, _FAR), np.full(shape, -1)
        for rows, window in _windows(timed.first, timed.last, own, REACH):
            distances = fused_distances(take(looks, rows), take(looks, window), weights)
            began = timed.first[rows[0]]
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


def _windows(first: Floats, last: Floats, rows: Ints, reach: float) -> Iterator[tuple[Ints, slice]]:
    """Cut some tracks, in order of time, into blocks, each with all within `reach` seconds."""
    latest = np.maximum.accumulate(last)
    for block in (rows[some] for some in batches(len(rows), 256)):
        low = np.searchsorted(latest, first[block[0]] - reach)
        yield block, slice(low, np.searchsorted(first, last[block].max() + reach, "right"))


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
    rates, pairs = np.reshape([found[one] for one in links], (-1, 2, BINS)).swapaxes(0, 1)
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
        bins, codes = gap_bins(seconds), tracks.views[a] * CODE + tracks.views[b]
        order, (pairs, counts) = codes.argsort(kind="stable"), np.unique(codes, return_counts=True)
        (origins, destinations), ends = np.divmod(pairs, CODE), counts.cumsum()
        at_once = np.isin(pairs, codes[seconds == 0])
        enough = counts * np.log(sizes[origins] * sizes[destinations]) >= _LEAST_GAIN
        enough &= _RUNS // _FOLDS % counts != 0  # These all fall in one fold, and predict nothing.
        for at in np.flatnonzero((origins <= destinations) & (enough | at_once)).tolist():
            own = order[ends[at] - counts[at] : ends[at]]
            yield origins[at], destinations[at], bins[own[began[own].argsort()]], at_once[at]


@compiled
def _all_gaps(first: Floats, last: Floats, a: Ints, b: Ints) -> Floats:
    """What chance gives: how many pairs of any two tracks fall in each of the `gap_bins`."""
    counts = np.zeros(BINS)
    for i in a:
        for j in b:
            seconds = max(first[j] - last[i], 0) - max(first[i] - last[j], 0)
            if i != j and abs(seconds) <= REACH:
                counts[round(seconds / STEP) + BINS // 2] += 1
    return counts


def _excess(bins: Ints, exposure: Floats, repeats: int) -> Floats | None:
    """The share of pairs at each gap that match, above a flat rate; None if chance explains it.

    Kernels of several widths are mixed so as best to predict matches held out from them. Those are
    held out in runs of time, because one person or one group gives several alike.
    """
    folds = np.arange(len(bins)) * _RUNS // len(bins) % _FOLDS
    if _most_gain(bins, folds, exposure, _kernels()) < _LEAST_GAIN * repeats:
        return None
    counts = np.bincount(folds * BINS + bins, minlength=_FOLDS * BINS).reshape(_FOLDS, BINS)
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
    excess[BINS // 2] = 1 - np.mean(chance) / shared
    return excess


def _smooth(counts: Floats) -> Floats:
    """Return (widths, rows, bins): each row under each Gaussian kernel."""
    size = 2 * scipy.fft.next_fast_len(BINS // 2 + 4 * int(_WIDTHS[-1]))
    kernels = np.exp(-2 * (np.pi * _WIDTHS[:, None, None] * scipy.fft.rfftfreq(size)) ** 2)
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(counts, size) * kernels)[..., :BINS])


@cache
def _kernels() -> Floats:
    return np.ascontiguousarray(_smooth(np.eye(1, BINS))[:, 0])


def _usual(matches: Floats) -> tuple[float, float]:
    """The median gap, and the number of matches, of those that go forwards."""
    total = matches[BINS // 2 :].cumsum() - matches[BINS // 2] / 2
    return float(STEP * np.searchsorted(total, total[-1] / 2)), float(total[-1])
