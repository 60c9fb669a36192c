"""Importing a recording again adds nobody twice, and brings back nobody who was erased.

The server says where in each file its earlier crops were. A track that has exactly the boxes of an
earlier one is that track. Another detector, tracker or rotation gives other boxes, and then a
track is enrolled only if it cannot show anybody whom an earlier one showed.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from app.clients.client import Client
from app.clients.enrolment import ERASED
from app.clients.uploads import Item, Skipped, Upload, Warned
from app.clients.video.recording import Recording, Run
from app.schemas import FootageCrop
from models.crops import Box

_MARGIN = 10  # Seconds for which another tracker may follow someone before or after the first.
OLD_ERASURES = (
    "it may show somebody who was erased by release 0.2.0 or earlier, which did not note from "
    "which recording; if it does not, give --despite-erasures"
)
_TOGETHER = 0.5  # Seconds within which two trackers' boxes are compared.
_SAME_PLACE = 0.25  # Of the smaller box. Two detectors' boxes of one person share far more.
_NEAR_ERASED = "it may show somebody who was erased from this recording"


class Place(NamedTuple):
    """A box in a file's frame, which is the same however that file is read."""

    digest: str
    frame: int
    box: Box

    def key(self, *ends: int) -> str:
        """A crop's key also has its track's frames before and after it, but none did in 0.2.0."""
        return "/".join(map(str, [self.digest, self.frame, *self.box, *ends]))


class History:
    """The earlier crops of one camera's recordings, whether they are kept or erased.

    Releases up to 0.2.0 kept only a hash of an erased key, and the times of its track. Unless the
    user vouches for them, recordings that such a track could have come from are in doubt.
    """

    def __init__(self, client: Client, recordings: Sequence[Recording], *, vouched: bool) -> None:
        self._client, self._camera = client, recordings[0].origin.camera
        earliest = min(each.existed for each in recordings)
        since = None if vouched else earliest - timedelta(seconds=_MARGIN)
        known = client.footage(self._camera, sorted({each.digest for each in recordings}), since)
        self._marked, spans = set(() if vouched else known.doubtful), sorted(known.spans)
        self._firsts = [first for first, _ in spans]
        self._lasts = list(accumulate((last for _, last in spans), max))
        now = datetime.now(UTC)
        self._latest = max((last for _, last in spans if last <= now), default=None)
        self._crops = defaultdict(list)
        for crop in known.crops:
            self._crops[crop.key.partition("/")[0]].append(crop)

    def crops(self, recording: Recording) -> Iterator[tuple[Place, list[int], FootageCrop]]:
        """Its earlier crops, with their tracks' ends if those are known."""
        for crop in self._crops[recording.digest]:
            frame, x1, y1, x2, y2, *ends = map(int, crop.key.split("/")[1:])
            misfiled = recording.origin.filed and not ends  # 0.2.0 gave a tree to one camera.
            if (crop.own or misfiled) and not _is_corrected(crop, recording):
                yield Place(recording.digest, frame, Box(x1, y1, x2, y2)), ends, crop

    def doubts(self, recording: Recording) -> bool:
        """Sightings without a time got that of their enrolment, when their file existed."""
        was_untimed = recording.origin.filed or not recording.origin.start
        old = bool(was_untimed and self._latest and recording.existed <= self._latest)
        return old or recording.digest in self._marked

    def doubts_time(self, upload: Upload) -> bool:
        if not (upload.first_seen and upload.last_seen):
            return False
        margin = timedelta(seconds=_MARGIN)
        begun = bisect_right(self._firsts, upload.last_seen + margin)
        return begun > 0 and upload.first_seen - margin <= self._lasts[begun - 1]

    def has_erased(self, places: Sequence[Place]) -> bool:
        """Whether an earlier release erased a crop with one of these very boxes."""
        return self._client.is_erased(self._camera, [each.key() for each in places])


def _is_corrected(crop: FootageCrop, recording: Recording) -> bool:
    """Whether it only expired, and now has another time, with which it may come back."""
    if not (crop.expired and recording.origin.start):
        return False
    return (
        not -1 <= (crop.expired - recording.origin.start).total_seconds() <= recording.duration + 1
    )


class Candidate(NamedTuple):
    """A track of this import: its boxes, their positions in the run, and its best crops."""

    places: list[Place]
    positions: list[int]
    uploads: dict[Place, Upload]


@dataclass(eq=False)
class _Earlier:
    """A track of an earlier import.

    Attributes:
        first: With `last`, the positions between which it is known to have been in view.
        whole: Whether those are its true ends.
        met: Whether this import has made the same track.
    """

    crops: dict[Place, FootageCrop] = field(default_factory=dict)
    positions: dict[Place, int] = field(default_factory=dict)
    first: int = 2**62
    last: int = -(2**62)
    whole: bool = True
    met: bool = False

    @property
    def erased(self) -> bool:
        return all(crop.erased for crop in self.crops.values())


class Repeats:
    """Decides what becomes of each track of a run. A position counts frames through the run.

    Args:
        before: With `after`, the files on either side, which hold the only crops of some tracks.
    """

    def __init__(
        self, run: Run, history: History, before: Sequence[Recording], after: Sequence[Recording]
    ) -> None:
        self._run, self._history, self._rate = run, history, run.recordings[0].rate
        self._starts = [0, *accumulate(each.length for each in run.recordings[:-1])]
        self._doubted = {each.digest for each in run.recordings if history.doubts(each)}
        tracks: defaultdict[int, _Earlier] = defaultdict(_Earlier)
        start = -sum(each.length for each in before)
        for recording in (*before, *run.recordings, *after):
            for place, ends, crop in history.crops(recording):
                track, position = tracks[crop.track_id], start + place.frame
                since, until, *_ = *ends, 0, 0
                track.crops[place], track.positions[place] = crop, position
                track.first = min(track.first, position - since)
                track.last = max(track.last, position + until)
                track.whole &= bool(ends)
            start += recording.length
        end = self._starts[-1] + run.recordings[-1].length if after else inf
        self._earlier = [each for each in tracks.values() if each.last > 0 and each.first <= end]
        self._reaches = np.reshape(list(map(self._reach, self._earlier)), (-1, 2))
        self._unseen = {place for each in self._earlier for place in each.crops}
        pairs = ((at, place) for each in self._earlier for place, at in each.positions.items())
        self._due = sorted(pairs, reverse=True)
        self._differs, self._left_out = False, 0
        self._held: list[tuple[Candidate, list[_Earlier]]] = []

    def place(self, number: int, box: Box) -> tuple[Place, int]:
        """The place and position of a box that is shown in one of the run's frames."""
        at, frame = self._run.locate(number)
        recording = self._run.recordings[at]
        place = Place(recording.digest, frame, recording.display.to_file(box))
        return place, min([self._starts[at] + frame, *self._starts[at + 1 : at + 2]])

    def see(self, number: int, box: Box) -> tuple[Place, int]:
        """Do as `place`, and notice when an earlier crop has gone by without its box."""
        place, position = self.place(number, box)
        self._unseen.discard(place)
        while self._due and self._due[-1][0] < position:
            self._differs |= self._due.pop()[1] in self._unseen
        return place, position

    def admit(self, track: Candidate) -> Iterator[Item]:
        """Yield what is decided. A track waits while those that it could repeat may yet be met."""
        first, last, places = track.positions[0], track.positions[-1], set(track.places)
        reached = (self._reaches[:, 0] <= last) & (first <= self._reaches[:, 1])
        near = [self._earlier[at] for at in np.flatnonzero(reached)]
        if same := [
            each
            for each in near
            if each.crops.keys() <= places and first <= each.first and each.last <= last
        ]:
            for each in same:  # One box alone says nothing of where a track began and ended.
                each.met = each.whole or len(each.crops) > 1
            yield from self._again(track, max(same, key=lambda each: each.erased))
        else:
            rivals = [each for each in near if not (each.erased and self._apart(track, each))]
            if all(each.met for each in rivals):
                yield from self._decide(track, [])
            else:
                self._held.append((track, rivals))
        if self._differs:
            yield from self._release()

    def finish(self) -> Iterator[Item]:
        yield from self._release()
        if self._left_out:
            yield Warned(
                f"{self._run.recordings[0].origin.name} was enrolled before with other tracks or "
                f"--shots, so {self._left_out:,} were left out; --undo takes the earlier ones back"
            )

    def _release(self) -> Iterator[Item]:
        held, self._held = self._held, []
        for track, rivals in held:
            yield from self._decide(track, [each for each in rivals if not each.met])

    def _decide(self, track: Candidate, rivals: list[_Earlier]) -> Iterator[Item]:
        uploads = track.uploads.values()
        if any(not each.erased for each in rivals):
            self._left_out += 1
        elif rivals:
            yield from _skip(track, _NEAR_ERASED)
        elif self._history.has_erased(track.places):
            yield from _skip(track, ERASED)
        elif any(each.digest in self._doubted for each in track.places) or any(
            map(self._history.doubts_time, uploads)
        ):
            yield from _skip(track, OLD_ERASURES)
        else:
            yield from uploads

    def _again(self, track: Candidate, earlier: _Earlier) -> Iterator[Item]:
        """Send the same crops under the same keys, and any that an interruption kept back."""
        named = next((crop for crop in earlier.crops.values() if crop.track), None)
        if earlier.erased:
            yield from _skip(track, ERASED)
        elif named and named.track and earlier.crops.keys() <= track.uploads.keys():
            for place, upload in track.uploads.items():
                key = earlier.crops[place].key if place in earlier.crops else upload.key
                yield replace(upload, key=key).in_track(named.track, named.recording)
        else:
            self._left_out += 1

    def _reach(self, track: _Earlier) -> tuple[int, int]:
        """The positions between which a track of this import could repeat an earlier one."""
        margin = max(ceil(_MARGIN * self._rate), 0 if track.whole else track.last - track.first)
        if track.erased:
            return track.first - margin, track.last + margin
        # An import that came so far enrolled whoever it found before, but maybe not the next file.
        begins, ends = (bisect_left(self._starts, at) for at in (max(track.first, 1), track.last))
        return self._starts[begins - 1] + 1, min([track.last + margin, *self._starts[ends:][:1]])

    def _apart(self, track: Candidate, earlier: _Earlier) -> bool:
        """Whether a track was in view when some of an earlier one's crops were, and elsewhere."""
        shares = []
        for place, position in earlier.positions.items():
            gaps = np.abs(np.subtract(track.positions, position))
            if gaps.min() <= _TOGETHER * self._rate:
                shares.append(_shared(place.box, track.places[gaps.argmin()].box))
        return bool(shares) and max(shares) < _SAME_PLACE


def _skip(track: Candidate, cause: str) -> list[Skipped]:
    return [Skipped(f"{upload.origin}: {cause}") for upload in track.uploads.values()]


def _shared(one: Box, other: Box) -> float:
    """How much of the smaller box the other covers."""
    boxes = np.array([one, other])
    common = np.maximum(boxes[:, 2:].min(0) - boxes[:, :2].max(0), 0).prod()
    return float(common / max((boxes[:, 2:] - boxes[:, :2]).prod(1).min(), 1))
