"""Regions of a frame, side by side in one picture, so that they share a call of the detector."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from models.arrays import Floats
from models.crops import Box, Crop

PADDING = 114  # The grey that YOLO networks are trained to see as nothing.
SMALLEST_SIDE = 128  # An export without NMS picks its 300 best cells, so it needs that many.
MOST_PIXELS = 416 * 416

_STRIDE, _GAP = 32, 8


class Tile(NamedTuple):
    """A region of the frame, and its place in the mosaic."""

    region: Box
    place: Box

    def in_frame(self, boxes: Floats) -> Floats:
        """Move (n, 4) boxes from the mosaic to the frame, and cut them to the region."""
        moved = np.empty_like(boxes)
        for axis in (np.s_[0::2], np.s_[1::2]):
            moved[:, axis] = np.interp(boxes[:, axis], self.place[axis], self.region[axis])
        return moved


def arrange(
    regions: Sequence[Box], frame_pixels: int, size: tuple[int, int] | None
) -> tuple[list[Tile], tuple[int, int]]:
    """Shrink the largest regions until all fit, so that small people keep their pixels.

    Args:
        size: The mosaic's height and width. Without one, it is as small as will do, and has at
            most `MOST_PIXELS`.
    """
    most = math.prod(size) if size else MOST_PIXELS
    sides = np.array([(each.x2 - each.x1, each.y2 - each.y1) for each in regions])
    zoom = max(math.sqrt(most / frame_pixels), 1)  # Only a small frame is enlarged.
    if size:
        zoom = np.minimum(zoom, (size[::-1] / sides).min(1))
    share = min(most, (sides.prod(1) * zoom**2).max())
    while True:
        scales = np.minimum(np.sqrt(share / sides.prod(1)), zoom)
        shrunk = np.maximum(sides * scales[:, None], 1).round().astype(int)
        square = math.sqrt((shrunk + _GAP).prod(1).sum())
        places = _shelve(shrunk.tolist(), size[1] if size else max(shrunk[:, 0].max(), square))
        width, height = (_round_up(side) for side in np.max(places, 0)[2:].tolist())
        if max(each.y2 for each in places) <= size[0] if size else height * width <= most:
            return list(map(Tile, regions, places)), size or (height, width)
        share *= 0.93


def draw(frame: Crop, tiles: Sequence[Tile], size: tuple[int, int]) -> Crop:
    mosaic = np.full((*size, 3), PADDING, np.uint8)
    for (x1, y1, x2, y2), (left, top, right, bottom) in tiles:
        part = cv2.resize(frame[y1:y2, x1:x2], (right - left, bottom - top))
        mosaic[top:bottom, left:right] = part
    return mosaic


def _shelve(sides: list[list[int]], limit: float) -> list[Box]:
    """Place rectangles in rows of a limited width, tallest first."""
    places, x, top, bottom = {}, 0, 0, 0
    for at, (width, height) in sorted(enumerate(sides), key=lambda each: -each[1][1]):
        if x + width > limit:
            x, top = 0, bottom + _GAP
        places[at] = Box(x, top, x + width, top + height)
        x, bottom = x + width + _GAP, max(bottom, top + height)
    return [places[at] for at in range(len(sides))]


def _round_up(side: int) -> int:
    return max(-(-side // _STRIDE) * _STRIDE, SMALLEST_SIDE)
