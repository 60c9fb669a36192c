"""Linking detections into tracks of one person each.

ByteTrack follows boxes by their motion, and swaps people who cross. So its links are only a
preference: a box joins a track if it also looks like that track, and a box that keeps looking
different starts another. Two tracks of one person do less harm than one track of two.
"""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

import numpy as np
import supervision
from scipy.optimize import linear_sum_assignment
from trackers import ByteTrackTracker

from app.clients.errors import SourceError
from app.clients.video.appearance import Background, Motion
from app.clients.video.frames import Frame, Frames
from app.clients.video.selection import Step, View, covered, hidden, promises
from models.arrays import Bools, Floats, unit
from models.crops import Box
from models.detector import CONFIDENT, Detector, Found

LEAST_SCORE = 0.25
INTERVAL = 0.095  # Seconds between the frames that are looked at: ten a second at most.

# How unlike its track a box may look, as a cosine distance.
_TURNING = 0.25  # ByteTrack links them, and nobody else has been near.
_LINKED = 0.15  # ByteTrack links them.
_UNLINKED = 0.1  # It is only within reach.
_DOUBTS = 4  # Clear views that look different, before a linked box starts a new track.
_LEARNING = 0.05  # The weight of a new view in a track's look.

_CLEAR = 0.25  # The most of a box that nearer ones may hide, if it is to start or rejoin a track.
_ALONE = 0.1  # The most that any others may overlap, if it is to teach a track.
_MERGED, _MERGED_SECONDS = 0.4, 1  # A box that covers this much of someone just lost holds two.

_LEAST_VIEWS, _LEAST_SECONDS, _LEAST_MOVE = 3, 0.4, 0.15  # The move is in body heights.
_LOST_SECONDS = 4
_SPEED = 0.8  # Of a walk, in body heights a second.
_MOST_THREADS = 8


def track_recording(detector: Detector, frames: Frames) -> Iterator[Step]:
    """Find and link the people in a recording, detecting a few frames ahead on every core."""
    tracker, threads = Tracker(), min(os.cpu_count() or 1, _MOST_THREADS)
    ahead: deque[tuple[Frame, Future[Found] | None]] = deque()

    def step() -> Step:
        frame, found = ahead.popleft()
        return tracker.update(frame, found.result() if found else None)

    with ThreadPoolExecutor(threads) as pool:
        for frame, moved in _sample(frames):
            if len(ahead) > threads:
                yield step()
            found = pool.submit(detector, frame.pixels(), LEAST_SCORE) if moved else None
            ahead.append((frame, found))
        while ahead:
            last = step()
            yield last if ahead else last._replace(ended=[*last.ended, *tracker.end()])


def _sample(frames: Frames) -> Iterator[tuple[Frame, bool]]:
    motion, due = Motion(), 0.0
    for frame in frames:
        if frame.seconds >= due:
            due = frame.seconds + INTERVAL
            try:
                yield frame, motion.moved(frame.pixels())
            except SourceError as error:
                frames.remarks.add(str(error))


@dataclass(eq=False)
class _Track:
    """It has no number until it has moved, which a poster or a coat on a hook never does."""

    look: Floats
    first_box: Floats
    box: Floats
    began: float
    seen: float
    velocity: Floats
    views: int = 0
    alone: bool = False
    number: str | None = None

    def expected(self, now: float) -> Floats:
        return self.box + np.tile(self.velocity, 2) * min(now - self.seen, 1.5)


class Tracker:
    """One camera's tracks, numbered from 1. The same frames always give the same tracks."""

    def __init__(self) -> None:
        self._motion = ByteTrackTracker(
            lost_track_buffer=10,
            track_activation_threshold=CONFIDENT,
            high_conf_det_threshold=CONFIDENT,
        )
        self._tracks: list[_Track] = []
        self._links: dict[int, _Track] = {}
        self._doubts: dict[int, int] = {}
        self._background = Background()
        self._numbers = count(1)
        self._latest: float | None = None

    def update(self, frame: Frame, found: Found | None) -> Step:
        """Take a frame's detections, or None if nothing has moved since the last."""
        before, self._latest = self._latest, frame.seconds
        views = []
        if found is None:
            for track in self._tracks:
                track.seen = frame.seconds if track.seen == before else track.seen
        else:
            views = self._match(frame, found, frame.seconds - (before or 0))
        ended = self.end(frame.seconds)
        spans = {each.number: (each.began, each.seen) for each in self._tracks if each.number}
        return Step(frame, views, ended, spans)

    def end(self, now: float = np.inf) -> list[str]:
        """End the tracks that have long been unseen, by default all, and return their numbers."""
        ended = [track for track in self._tracks if track.seen < now - _LOST_SECONDS]
        self._tracks = [track for track in self._tracks if track not in ended]
        self._links = {link: track for link, track in self._links.items() if track not in ended}
        return [track.number for track in ended if track.number]

    def _match(self, frame: Frame, found: Found, gap: float) -> list[View]:
        pixels, now = frame.pixels(), frame.seconds
        height, width, _ = pixels.shape
        boxes = np.clip(found.boxes, 0, [width, height, width, height]).round()
        real = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 4
        boxes, scores = boxes[real], found.scores[real]
        links = self._follow(boxes, scores, gap)
        self._doubts = {link: self._doubts[link] for link in links if link in self._doubts}
        looks, shown = self._background.describe(pixels, boxes)
        clear = (hidden(boxes) < _CLEAR) & (scores >= CONFIDENT)
        shared = hidden(boxes, by_anyone=True)
        worth = promises(boxes, width, height) * shown * (scores * np.maximum(1 - shared, 0.3)) ** 2
        matched = self._assign(boxes, looks, links, clear, shared < _ALONE, now)
        lost = [
            each.expected(now)
            for each in self._tracks
            if each.number and each not in matched.values() and now - each.seen < _MERGED_SECONDS
        ]
        merged = covered(np.reshape(lost, (-1, 4)), boxes).max(0, initial=0) > _MERGED
        for each in self._tracks:
            each.alone = False
        views = []
        for at in np.flatnonzero(~merged).tolist():
            track, link = matched.get(at), links[at]
            if not track and clear[at] and self._is_new(link):
                track = _Track(looks[at], boxes[at], boxes[at], now, now, np.zeros(2))
                self._tracks.append(track)
            if not track:
                continue
            if link >= 0:
                self._links = {k: each for k, each in self._links.items() if each is not track}
                self._links[link], self._doubts[link] = track, 0
            typical = (looks[at] @ track.look) ** 4
            track.alone = shared[at] < _ALONE
            teaches = clear[at] and (track.alone or not track.number)
            self._advance(track, boxes[at], looks[at] if teaches else None, now)
            if track.number:
                box = Box(*boxes[at].astype(int).tolist())
                views.append(View(track.number, box, float(worth[at] * typical)))
        return views

    def _is_new(self, link: int) -> bool:
        """Whether a clear box that joined no track is someone new."""
        self._doubts[link] = self._doubts.get(link, 0) + 1
        return link >= 0 and (link not in self._links or self._doubts[link] >= _DOUBTS)

    def _follow(self, boxes: Floats, scores: Floats, gap: float) -> list[int]:
        """Return ByteTrack's id for each box, or -1. Frames far apart need wider boxes to meet."""
        reach = (boxes[:, 3:] - boxes[:, 1:2]) * _SPEED * min(max(gap - 0.1, 0), 1)
        wide = boxes + reach * [-1, 0, 1, 0]
        rows = np.arange(len(boxes))
        result = self._motion.update(supervision.Detections(wide, None, scores, rows))
        links = np.full(len(boxes), -1)
        if len(result):
            links[result.class_id] = result.tracker_id
        return list(links.tolist())

    def _assign(
        self, boxes: Floats, looks: Floats, links: list[int], clear: Bools, alone: Bools, now: float
    ) -> dict[int, _Track]:
        """Match rows of boxes to tracks."""
        if not len(boxes):
            return {}
        costs = np.ones((len(boxes), len(self._tracks)))
        for column, track in enumerate(self._tracks):
            unlike = 1 - looks @ track.look
            linked = np.array([self._links.get(link) is track for link in links])
            gap, tall = now - track.seen, track.box[3] - track.box[1]
            expected = _centre(track.expected(now))
            astray = np.linalg.norm(_centre(boxes) - expected, axis=1) / tall
            alike_in_size = abs(np.log((boxes[:, 3] - boxes[:, 1]) / tall)) < 0.3
            near = clear & alike_in_size & (astray < 0.3 + _SPEED * gap / 2)
            limit = np.where(alone & track.alone, _TURNING, _LINKED)
            allowed = np.where(linked, unlike < limit, near & (unlike < _UNLINKED))
            costs[allowed, column] = (unlike + 0.05 * (astray - linked))[allowed]
        pairs = zip(*linear_sum_assignment(np.minimum(costs, 0.5)), strict=True)
        return {row: self._tracks[column] for row, column in pairs if costs[row, column] < 0.5}

    def _advance(self, track: _Track, box: Floats, look: Floats | None, now: float) -> None:
        if now > track.seen:
            step = (_centre(box) - _centre(track.box)) / (now - track.seen)
            track.velocity = 0.8 * track.velocity + 0.2 * step
        track.box, track.seen = box, now
        if look is None:
            return
        track.views += 1
        track.look = unit(track.look + (look - track.look) * max(1 / track.views, _LEARNING))
        # Both sides must move, since a box also shrinks when someone passes in front.
        shift = abs(box - track.first_box).reshape(2, 2).min(0) / (box[3] - box[1])
        settled = track.views >= _LEAST_VIEWS and now - track.began >= _LEAST_SECONDS
        if not track.number and settled and shift.max() > _LEAST_MOVE:
            track.number = str(next(self._numbers))


def _centre(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2
