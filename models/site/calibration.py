"""How close strangers come to one another at this site, read from the gallery with no labels.

Nearly every pair of tracks is two people, and their distances thin out exponentially towards zero.
The pairs that are one person make a bump in that tail. Both are fitted, and the bump is left out.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from models.adaptation import SAMPLE
from models.arrays import Bools, Floats, Ints, hash_order
from models.embedding import Embedding
from models.site.tracks import NOBODY, Names, Tracks, Weights, distances
from models.site.walks import Walks

LOG_SHARES = np.linspace(-24, 0, 97)
"""The shares of strangers at which distances are tabulated."""
LEAST_PEOPLE = 15
"""A quality gets verdicts once about this many different people have been seen in it."""
MOST_TRACKS = 2500
"""Of each quality. More pairs than these change nothing."""
_LEAST_PAIRS = 80
_COPY, _ALIKE = 0.1, 0.4  # Of the usual distance: the same picture, and probably the same person.
_NEAR = 0.25  # Of the median distance.
_EDGES = np.arange(0.4, 30, 0.2)  # In standard deviations below the median distance.
_BEND = 1.5  # Over about this many of them, the bell straightens into its exponential tail.
_MISFIT = 0.05  # Pairs share tracks, so no count is surer than this.
_EVENED = 0.08  # What whitening takes off the spread of the crops that it was fitted to.
_MEMORISED = 20  # How many times as often, at most.
_BUMP_GAIN = 4.0  # The log-likelihood that a bump must add to be believed.


def stratum(quality: str, other: str, same_camera: bool) -> str:
    """Poor crops resemble one another, as do one camera's, so each kind of pair has its table."""
    return " ".join([*sorted((quality, other)), "within" if same_camera else "across"])


def subset(methods: Collection[str]) -> str:
    return "+".join(sorted(methods))


@dataclass(frozen=True)
class Calibration:
    tables: dict[str, dict[str, Floats]]
    """The distance at each of `LOG_SHARES`, by `subset` and then by `stratum`."""
    people: dict[str, int]
    """About how many different people the sample showed in each quality."""
    cautious: bool = False
    """Whether it allows for crops that the bundle has memorised."""

    @property
    def usual(self) -> str:
        """The quality in which most people were seen, or "" if nobody was."""
        return max(self.people, key=self.people.__getitem__, default="")

    def allowing_for_memorised(self) -> "Calibration":
        """Training pushes its own crops apart, so new strangers come closer than these did."""
        shifted = LOG_SHARES - np.log(_MEMORISED)
        tables = {
            methods: {name: np.interp(shifted, LOG_SHARES, one) for name, one in own.items()}
            for methods, own in self.tables.items()
        }
        return Calibration(tables, self.people, cautious=True)

    def table(
        self, methods: Collection[str], quality: str, other: str, same_camera: bool
    ) -> Floats | None:
        """One camera's strangers are the more alike, so they can stand in for two cameras'."""
        tables = self.tables.get(subset(methods), {})
        within, across = (tables.get(stratum(quality, other, one)) for one in (True, False))
        if within is None or across is None:
            return across if within is None and not same_camera else within
        return np.minimum(within, across) if same_camera else across

    def log_shares(
        self, methods: Collection[str], found: Floats, ours: Names, theirs: Names, same: Bools
    ) -> Floats:
        """How few strangers would be as close, for pairs that broadcast. NaN where it is unknown.

        Args:
            ours, theirs: The qualities of the two sides.
            same: Whether they are, or may be, from one camera.
        """
        shares = np.full(found.shape, np.nan)
        for quality in set(ours.ravel().tolist()):
            for other in set(theirs.ravel().tolist()):
                both = (ours == quality) & (theirs == other)
                for one in (False, True):
                    table = self.table(methods, quality, other, one)
                    if table is not None:
                        own = np.broadcast_to(both & (same == one), found.shape)
                        shares[own] = np.interp(found[own], table, LOG_SHARES)
        return shares

    def scale(self, methods: Collection[str]) -> float:
        """The distance over which close strangers become e times rarer; 0 if it is not known."""
        if (table := self.table(methods, self.usual, self.usual, False)) is None:
            return 0.0
        return float(np.ptp(np.interp([-7, -3], LOG_SHARES, table)) / 4)

    def reach(self, methods: Collection[str], log_share: float) -> float:
        """The distance beyond which no kind of pair is as rare as this."""
        tables = self.tables.get(subset(methods), {}).values()
        return max((float(np.interp(log_share, LOG_SHARES, one)) for one in tables), default=0.0)

    def lacking(self, qualities: Collection[str]) -> str:
        """Say what would give a pair of crops in these qualities a table."""
        scarce = min(sorted(qualities), key=lambda one: self.people.get(one, 0))
        if (more := LEAST_PEOPLE - self.people.get(scarce, 0)) > 0:
            return f"the site must first see about {more} more people in {scarce} crops"
        return f"this camera and the others must first see about {LEAST_PEOPLE} people each"


def learn_calibration(tracks: Tracks, subsets: Sequence[Weights], walks: Walks) -> Calibration:
    """Fit a table for each subset of the methods, of which the last has them all."""
    groups = dict(_distinct(tracks, subsets[-1]))
    people = {quality: count for quality, (_, count) in groups.items()}
    enough = {c: rows for c, (rows, count) in groups.items() if count >= LEAST_PEOPLE}
    tables: dict[str, dict[str, Floats]] = {subset(weights): {} for weights in subsets}
    for (quality, a), (other, b) in combinations_with_replacement(enough.items(), 2):
        ours, theirs = tracks[a].embeddings, tracks[b].embeddings
        each = {name: distances(ours, theirs, {name: 1}) for name in subsets[-1]}
        unrelated = {name: _unrelated(ours[name], theirs[name]) for name in each}
        pairs = ~tracks.same_person(a[:, None], b) & ((a[:, None] < b) | (quality != other))
        known = walks.apart(tracks, a[:, None], b)
        for same_camera in (False, True):
            own = pairs & ((tracks.views[a, None] == tracks.views[b]) == same_camera)
            if own.sum() < _LEAST_PAIRS:
                continue
            chosen, sure = {name: matrix[own] for name, matrix in each.items()}, known[own]
            # A camera's correction is fitted to its own crops. That pushes them apart and evens
            # them out, as it does not a probe.
            fitted = same_camera * min(SAMPLE * len(tracks.camera_names) / len(tracks), 1)
            for weights in subsets:
                fused = _fuse(chosen, weights)
                mean = min(fused.mean(), _fuse(unrelated, weights))
                fused = mean + (fused - fused.mean()) * (1 + _EVENED * fitted)
                if (table := tail(fused, sure)) is not None:
                    tables[subset(weights)][stratum(quality, other, same_camera)] = table
    return Calibration(tables, people)


def tail(found: Floats, sure: Bools) -> Floats | None:
    """The strangers' distance at each of `LOG_SHARES`, or None if distances do not vary.

    Args:
        sure: Which pairs are known to be two people. No fit may leave those out: they are how
            staff in uniform are told from one person who keeps returning.
    """
    ordered = np.sort(found)
    low, median = ordered[[int(0.16 * len(found)), len(found) // 2]].tolist()
    if median - low <= 1e-4 * abs(median) or median <= 0:
        return None
    edges = median - (median - low) * _EDGES
    counts = -np.diff(np.searchsorted(ordered, edges))
    strangers = _strangers(counts[edges[:-1] > 0], len(found), bump=sure.mean() < 0.99)
    shares = np.append(strangers[::-1].cumsum()[::-1], 0) / len(found)
    shares = _ending_at_zero(shares, edges, _NEAR * median)
    known = np.searchsorted(np.sort(found[sure]), edges)
    shares = np.maximum(shares, (known - 2 * np.sqrt(known)) / max(sure.sum(), 1))
    log_shares = np.log(shares.clip(1e-30, 0.5))
    return np.asarray(np.interp(LOG_SHARES, [*log_shares[::-1], 0], [*edges[::-1], ordered[-1]]))


def _ending_at_zero(shares: Floats, edges: Floats, near: float) -> Floats:
    """No distance is below zero, so within `near` the tail becomes the power law of its slope.

    Or else a tail that few pairs have left cautious would take even a copy for chance.
    """
    stand_ins = near * (1 + np.log(np.maximum(edges / near, 1e-30)))
    bent = np.interp(stand_ins, edges[::-1], np.log(shares[::-1] + 1e-30))
    return np.where(edges < near, np.exp(bent), shares)


def _strangers(counts: Ints, pairs: int, *, bump: bool) -> Floats:
    """How many strangers to expect between each two `_EDGES`, given all pairs' counts."""
    z = (_EDGES[1:] + _EDGES[:-1]) / 2
    terms, seen = np.column_stack([np.ones_like(z), -z, -np.exp(-z / _BEND)]), z[: len(counts)]

    def residuals(fit: Floats) -> Floats:
        expected = pairs * np.exp(terms[: len(counts)] @ fit[:3])
        priors = [np.log(fit[1] / 2.3) / 0.3]
        if len(fit) > 3:
            log_share, centre, width = fit[3:]
            expected += (
                pairs * 0.08 / width * np.exp(log_share - ((seen - centre) / width) ** 2 / 2)
            )
            priors.append((width - 1.4) / 0.3)
        errors = 2 * (np.sqrt(expected + 0.25) - np.sqrt(counts + 0.25))
        return np.append(errors / np.sqrt(1 + counts * _MISFIT**2), priors)

    lower, upper = [-9, 0.1, 0, -20, 2, 0.3], [30, 20, 40, 0, 30, 4]
    best = least_squares(residuals, [0, 2, 2], bounds=(lower[:3], upper[:3]))
    if bump:
        far = np.log((counts[seen > 3.5].sum() + 0.5) / (pairs + 1))
        both = least_squares(residuals, [0, 2, 2, far, 4.5, 1.4], bounds=(lower, upper))
        best = both if both.cost < best.cost - _BUMP_GAIN else best
    # The mean over what the fit leaves uncertain: the fewer the pairs, the more cautious it is.
    # Pairs share tracks, which doubles the variance, so it is not halved as a log-normal's is.
    variances = ((terms @ np.linalg.pinv(best.jac.T @ best.jac)[:3, :3]) * terms).sum(1)
    line = terms @ best.x[:3]
    return np.asarray(pairs * np.exp(line + np.minimum(variances, (line.max() - line) / 2)))


def _distinct(tracks: Tracks, weights: Weights) -> Iterator[tuple[str, tuple[Ints, int]]]:
    """Each quality's sample, less copies of a picture, and about how many people it shows."""
    order = np.argsort(hash_order(np.arange(len(tracks))))
    for quality in np.unique(tracks.qualities).tolist():
        rows = order[tracks.qualities[order] == quality][:MOST_TRACKS]
        own = tracks[rows]
        found = distances(own.embeddings, own.embeddings, weights)
        usual = _fuse({n: _unrelated(e, e) for n, e in own.embeddings.items()}, weights)
        copies = np.tril(found <= _COPY * usual, -1).any(1)
        named = own.people != NOBODY
        alike = np.where(
            named & named[:, None], own.people == own.people[:, None], found <= _ALIKE * usual
        )
        yield quality, (rows[~copies], int((~np.tril(alike, -1).any(1)).sum()))


def _unrelated(ours: Embedding, theirs: Embedding) -> float:
    """The mean distance there would be if the two sides' vectors were at right angles."""
    length = sum(float((one.vectors**2).sum(1).mean()) for one in (ours, theirs))
    if ours.hubness is None or theirs.hubness is None:
        return length
    return length * float(ours.hubness.mean() * theirs.hubness.mean())


def _fuse(each: Mapping[str, Any], weights: Weights) -> Any:
    return sum(weight * each[name] for name, weight in weights.items())
