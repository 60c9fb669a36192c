"""Deciding where the detector must look, and remembering who stands still everywhere else."""

from typing import NamedTuple

import cv2
import numpy as np

from app.clients.video.regions import Regions
from app.clients.video.selection import covered
from models.arrays import Bools, Floats, Ints
from models.crops import Box, Crop
from models.detector import Found

_CELLS = 480  # Along a frame's longer side. In 4K, a person 100 pixels tall covers about 40.
_NOISE, _LEAST_CHANGED = 12, 6  # Grey levels, and cells.
_OVER_NOISE = 2.5  # A change is this many times the median, which a dark picture's grain raises.
_EXPOSURE = 0.02, 0.3  # Log ratios of brightness that are taken for the camera's own doing.
_MARGIN, _LEAST_MARGIN = 0.15, 4  # Around what moved: a share of its height, and cells.
_PART = 0.7  # A box this far inside a still person's is the part of them that a region holds.
_MOST_REGIONS, _DENSE = 16, 0.6  # Past this many, or this share of their bounds, one is better.


class Change(NamedTuple):
    """What has moved in a frame.

    Attributes:
        spots: (n, 4) boxes around the changed pixels.
        regions: Larger boxes, which hold whoever changed them and do not overlap.
    """

    spots: Floats
    regions: list[Box]


class Motion:
    """Compares each pixel with what it was when last looked at, so that slow changes add up."""

    def __init__(self) -> None:
        self._before: Crop = np.zeros((0, 0, 3), np.uint8)
        self._known = Found(np.zeros((0, 4)), np.zeros(0))
        self._ignored: tuple[object, Bools] = None, np.zeros((0, 0), bool)

    def change(self, frame: Crop, ignored: Regions) -> Change | None:
        """Return None if nothing has moved. A region takes in the known boxes that it stirs."""
        height, width, _ = frame.shape
        step = max(-(-max(height, width) // _CELLS), 2)
        size = max(width // step, 1), max(height // step, 1)
        sampled = cv2.resize(frame, (2 * size[0], 2 * size[1]))
        small = np.asarray(cv2.resize(sampled, size, interpolation=cv2.INTER_AREA), np.uint8)
        if self._before.shape != small.shape:
            self._before, whole = small, Box(0, 0, width, height)
            return Change(np.array([whole], float), [whole])
        if self._ignored[0] != (key := (ignored, width, height)):
            self._ignored = key, ignored.mask(width, height)[::step, ::step][: size[1], : size[0]]
        changed, counted = self._changed(small)
        if not len(spots := _spots(changed, counted & ~self._ignored[1])):
            return None
        known = self._known.boxes
        stirred = known[covered(known, spots * float(step)).sum(1) > 0] / step
        regions = _regions(np.vstack([spots, stirred]), size)
        for x1, y1, x2, y2 in regions:
            self._before[y1:y2, x1:x2] = small[y1:y2, x1:x2]
        pixels = (regions * np.tile([width / size[0], height / size[1]], 2)).round().astype(int)
        return Change(spots * float(step), list(map(Box._make, pixels.tolist())))

    def _changed(self, small: Crop) -> tuple[Crop, Bools]:
        """Mark the cells that differ by more than exposure and noise, which most cells show.

        Returns:
            Those, and those that count. A thin line is rain, or an edge that flickers.
        """
        some = np.s_[::8, ::8]
        gain = float(np.median((small[some] + 1.0) / (self._before[some] + 1.0)))
        if _EXPOSURE[0] < abs(np.log(gain)) < _EXPOSURE[1]:
            self._before = np.asarray(cv2.convertScaleAbs(self._before, alpha=gain), np.uint8)
        apart = np.asarray(cv2.absdiff(small, self._before))
        apart[[0, -1]] = apart[:, [0, -1]] = 0  # The median repeats these outwards.
        thick = cv2.medianBlur(apart, 5)
        noise = float(np.clip(_OVER_NOISE * np.median(thick[some]), _NOISE, 2 * _NOISE))
        changed, thickly = (
            ~np.asarray(cv2.inRange(each, (0,) * 3, (noise,) * 3), np.uint8)
            for each in (cv2.GaussianBlur(apart, (3, 3), 0), thick)
        )
        return changed, thickly > 0

    def merge(self, change: Change, found: Found) -> Found:
        """Add to those found in a change's regions whoever was known before and has kept still."""
        boxes, scores = self._known
        still = covered(boxes, change.spots).sum(1) == 0
        kept = still & (covered(boxes, np.array(change.regions)).sum(1) < 1)
        new = covered(found.boxes, boxes[kept]).max(1, initial=0) < _PART
        self._known = Found(
            np.vstack([found.boxes[new], boxes[kept]]), np.hstack([found.scores[new], scores[kept]])
        )
        return self._known


def _spots(changed: Crop, counted: Bools) -> Ints:
    """Bound each group of changed cells that has enough of them that count."""
    boxes = _bounds(cv2.dilate(changed, np.ones((5, 3), np.uint8)))
    counts = [np.count_nonzero(counted[y1:y2, x1:x2]) for x1, y1, x2, y2 in boxes.tolist()]
    return boxes[np.array(counts) >= _LEAST_CHANGED]


def _regions(boxes: Floats, size: tuple[int, int]) -> Ints:
    """Widen boxes, and join those that overlap until none does."""
    margins = (boxes[:, 3:] - boxes[:, 1:2]) * _MARGIN + _LEAST_MARGIN
    regions: Ints = np.clip(boxes + margins * [-1, -1, 1, 1], 0, size * 2).astype(int)
    count, mask = 0, np.zeros(size[::-1], np.uint8)
    while len(regions) != count:
        for x1, y1, x2, y2 in regions.tolist():
            mask[y1:y2, x1:x2] = 1
        count, regions = len(regions), _bounds(mask)
    whole = np.hstack([regions[:, :2].min(0), regions[:, 2:].max(0)])
    dense = np.count_nonzero(mask) > _DENSE * (whole[2:] - whole[:2]).prod()
    return whole[None] if dense or count > _MOST_REGIONS else regions


def _bounds(mask: cv2.typing.MatLike) -> Ints:
    """The (n, 4) boxes of a mask's connected parts."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    sized = np.array([*map(cv2.boundingRect, outlines)], int).reshape(-1, 4)
    return np.hstack([sized[:, :2], sized[:, :2] + sized[:, 2:]])
