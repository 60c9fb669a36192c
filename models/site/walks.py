"""How long people take between cameras, and what that says of two tracks' times.

No shape is assumed and gaps are signed, so wrong clocks, overlaps and several routes all fit.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.site.tracks import Names, Tracks, gaps

REACH = 4000
"""No walk is longer than this many seconds, with clocks that may be an hour apart."""
MOST_EVIDENCE = 7.0
"""The most that a time can add to the log odds of a match."""
USUAL = 3.0
"""With this much evidence, a gap counts as a usual walk."""
STEP = 2
"""The seconds in each bin of gaps."""
BINS = 2 * REACH // STEP + 1
CODE = 2**31
"""Makes one number of two cameras' places."""
_JOINED = 300  # Spans of time that are this close are searched as one.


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

    def places(self, cameras: Names) -> Ints:
        """Number cameras for `at`. Those that no walk was learned for share the last number."""
        return np.array([self._places.get(one, len(self.cameras)) for one in cameras.tolist()], int)

    def at(self, origins: Ints, destinations: Ints, seconds: Floats) -> Floats:
        """The evidence, from 0 to `MOST_EVIDENCE`, for arrays that broadcast. NaN gives 0."""
        return np.asarray(self._table[self._rows(origins, destinations), gap_bins(seconds)])

    def evidence(self, probes: Tracks, gallery: Tracks) -> Floats:
        """Return the (probes, gallery) evidence for a search, which counts none within a camera.

        It would favour whoever stood near the probe, and the question is where else they went.
        """
        seconds = gaps(probes.first[:, None], probes.last[:, None], gallery.first, gallery.last)
        ours, theirs = self.places(probes.cameras)[:, None], self.places(gallery.cameras)
        return np.asarray(self.at(ours, theirs, seconds) * (ours != theirs))

    def taken(self, probe: Tracks, matches: Tracks) -> list[Walk | None]:
        """For each match, the walk by which its time is usual for someone seen as the probe."""
        evidence, taken = self.evidence(probe, matches), list[Walk | None]()
        for column, row in enumerate(evidence.argmax(0).tolist()):
            ends = str(probe.cameras[row]), str(matches.cameras[column])
            ends = ends if matches.first[column] >= probe.first[row] else ends[::-1]
            walk = self._by_ends.get(ends) or self._by_ends.get(ends[::-1])
            taken.append(walk if evidence[row, column] >= USUAL else None)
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
        return np.asarray(self._table[rows, gap_bins(seconds)])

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
        distant = (origins != destinations) & (rows >= 0) & (self._table[rows, BINS // 2] < 1)
        distant &= tracks.gaps(a, b) == 0
        return np.asarray((distant & ~tracks.same_person(a, b)) | tracks.two_people(a, b))

    def _ends(self, tracks: Tracks, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        places = self.places(tracks.camera_names)
        return places[tracks.views[a]], places[tracks.views[b]]

    def _rows(self, origins: Ints, destinations: Ints) -> Ints:
        """The rows of `_table`, and -1 where there is no walk."""
        (codes, rows), wanted = self._codes, origins * CODE + destinations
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
            if a != b and len(seconds := (np.flatnonzero(table >= 1) - BINS // 2) * STEP):
                found[a].append((b, float(seconds[0]), float(seconds[-1])))
                found[b].append((a, float(-seconds[-1]), float(-seconds[0])))
        return found

    @cached_property
    def _codes(self) -> tuple[Ints, Ints]:
        """The links both ways, in order and with their rows. A last code lies beyond any."""
        both = np.vstack([self.links, self.links[:, ::-1], [len(self.cameras) + 1, 0]])
        return np.unique(both @ [CODE, 1], return_index=True)

    @cached_property
    def _table(self) -> Floats:
        return np.pad(np.vstack([self.tables, self.tables[:, ::-1]]), ((0, 1), (0, 1)))


NO_WALKS = Walks(
    np.empty(0, str), np.empty((0, 2), int), np.empty((0, BINS)), np.empty((0, 2, 2)), np.empty(0)
)


def gap_bins(seconds: Floats) -> Ints:
    """Gaps beyond reach, and unknown ones, go in one more bin."""
    bins = np.where(np.abs(seconds) <= REACH, np.rint(seconds / STEP) + BINS // 2, BINS)
    return bins.astype(np.int32)
