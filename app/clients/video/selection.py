"""Choosing the best few crops of each track as its frames go by, in bounded memory."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from app.clients.errors import SourceError
from app.clients.video.frames import Frame
from models.arrays import Floats
from models.crops import KEPT_HEIGHT, KEPT_WIDTH, Box, Crop, cut, resize

_LEAST_CLEAR = 0.1  # A person who is behind someone throughout still has a best crop.
# A crop needs this share of the best promise within so many seconds. Fewer crops are better than
# poor ones, but a long track needs some from all along it.
_LEAST_SHARE, _NEAR = 0.4, 5
_BINS_A_SHOT = 4
_CLEARLY_BETTER = 1.2
_AWAY = 3600  # Seconds. The server also takes a name that returns after this for another track.
_GLANCE = 4  # A box about as promising as its bin's is compared by sharpness every so many views.


class View(NamedTuple):
    """A track's box in one frame."""

    track: str
    box: Box
    promise: float


class Step(NamedTuple):
    """What a tracker says of one frame, and the tracks that will not be seen after it.

    Attributes:
        spans: From which second to which some tracks are now known to have been in view.
    """

    frame: Frame
    views: Sequence[View]
    ended: Sequence[str]
    spans: Mapping[str, tuple[float, float]]


class Shot(NamedTuple):
    """A crop. Its score grows with its box's promise and its sharpness."""

    score: float
    promise: float
    frame: int
    seconds: float
    box: Box
    crop: Crop


class Selector:
    """One track's best crop in each bin of frames. Bins double in width as the track grows.

    Attributes:
        fault: Why a box gave no crop.
    """

    def __init__(self, shots: int) -> None:
        self._shots, self._width, self._views = shots, 1, 0
        self._bins: dict[int, Shot] = {}
        self._spans: list[tuple[float, float]] = []
        self.fault: str | None = None

    def lasts(self, first: float, last: float) -> None:
        """Note that the track was in view from one second to another."""
        if self._spans and first - self._spans[-1][1] <= _AWAY:
            began, ended = self._spans.pop()
            first, last = min(began, first), max(ended, last)
        self._spans.append((first, last))

    def around(self, shot: Shot) -> tuple[float, float]:
        """For how many seconds the track was in view before a crop, and after it."""
        at = shot.seconds
        return next(((at - a, b - at) for a, b in self._spans if a <= at <= b), (0, 0))

    def see(self, frame: Frame, view: View) -> None:
        """Look at the pixels only if the box could beat its bin's."""
        held = self._bins.get(frame.number // self._width)
        self._views += 1
        margin = _CLEARLY_BETTER if self._views % _GLANCE else 1 / _CLEARLY_BETTER
        if view.promise <= (held.promise * margin if held else 0):
            return
        try:
            crop = cut(Image.fromarray(_inside(frame.pixels(), view.box)), None)
        except SourceError as error:
            self.fault = str(error)
            return
        score = view.promise * _sharpness(crop) ** 0.5
        self._hold(Shot(score, view.promise, frame.number, frame.seconds, view.box, crop))
        while len(self._bins) > _BINS_A_SHOT * self._shots:
            shots, self._bins = self._bins.values(), {}
            self._width *= 2
            for shot in shots:
                self._hold(shot)

    def choose(self) -> list[Shot]:
        """Return the best crop of each of `shots` segments of what was seen well, in order."""
        good = list(filter(self._is_good, self._bins.values()))
        chosen = []
        for at, rows in groupby(range(len(good)), lambda row: row * self._shots // len(good)):
            segment = [good[row] for row in rows]
            if len(segment) > 2 and at < self._shots - 1:
                segment.pop()  # Keeps neighbouring crops apart.
            chosen.append(max(segment, key=attrgetter("score")))
        return chosen

    def _is_good(self, shot: Shot) -> bool:
        near = (each for each in self._bins.values() if abs(each.seconds - shot.seconds) <= _NEAR)
        return shot.promise >= _LEAST_SHARE * max(each.promise for each in near)

    def _hold(self, shot: Shot) -> None:
        at = shot.frame // self._width
        self._bins[at] = max(self._bins.get(at, shot), shot, key=attrgetter("score"))


def _inside(pixels: Crop, box: Box) -> Crop:
    """The part of a frame that a box covers."""
    x1, y1, x2, y2 = (max(corner, 0) for corner in box)
    if not (part := pixels[y1:y2, x1:x2]).size:
        raise SourceError("the frame is smaller than the first, and the box lies outside it")
    return part


def promises(boxes: Floats, width: int, height: int) -> Floats:
    """Score one frame's (n, 4) boxes without its pixels: large, whole and clear is 1, unseen 0."""
    seen = np.clip(boxes, 0, [width, height, width, height])
    area = _area(seen[:, :2], seen[:, 2:])
    whole = area / np.maximum(_area(boxes[:, :2], boxes[:, 2:]), 1)
    # A detector's box stops at the frame's edge, though the person goes on.
    touches = (seen[:, :2] < 2).any(1) | (seen[:, 2:] > [width - 2, height - 2]).any(1)
    size = np.sqrt(np.minimum(area / (KEPT_HEIGHT * KEPT_WIDTH), 1))
    clear = np.maximum(1 - _hidden(seen), _LEAST_CLEAR)
    return np.asarray(size * (whole * np.where(touches, 0.75, 1) * clear) ** 2)


def _hidden(boxes: Floats) -> Floats:
    """The share of each of (n, 4) boxes that nearer ones cover. Nearer feet are lower."""
    shares = covered(boxes, boxes)
    np.fill_diagonal(shares, 0)
    return np.asarray((shares * (boxes[:, 3] >= boxes[:, None, 3])).sum(1))


def covered(boxes: Floats, others: Floats) -> Floats:
    """The (n, m) share of each of (n, 4) boxes that each of (m, 4) others overlaps."""
    starts = np.maximum(boxes[:, None, :2], others[:, :2])
    ends = np.minimum(boxes[:, None, 2:], others[:, 2:])
    return _area(starts, ends) / np.maximum(_area(boxes[:, :2], boxes[:, 2:]), 1)[:, None]


def _sharpness(crop: Crop) -> float:
    """The strength of fine detail in the middle, where the person is, at one size for all."""
    grey = cv2.cvtColor(resize(crop, KEPT_HEIGHT // 2, KEPT_WIDTH // 2), cv2.COLOR_RGB2GRAY)
    return float(cv2.Laplacian(grey, cv2.CV_32F)[16:-32, 20:-20].std())


def _area(starts: Floats, ends: Floats) -> Floats:
    sides = np.maximum(ends - starts, 0)
    return np.asarray(sides[..., 0] * sides[..., 1])
