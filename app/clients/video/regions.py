"""Polygons in which people are ignored, such as the street outside a window."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from app.clients.errors import SourceError
from models.arrays import Bools, Floats

Polygon = tuple[tuple[float, float], ...]

_NUMBER = re.compile(r"-?(\d{1,6}(\.\d*)?|\.\d+)")
_FEET = 0.05  # Of a box's height, above its bottom edge, which often overshoots a window's sill.


@dataclass(frozen=True)
class Regions:
    """Corners are pixels of the picture as it is shown, or fractions of it if none is above 1."""

    polygons: tuple[Polygon, ...] = ()

    @classmethod
    def parse(cls, texts: Iterable[str]) -> Self:
        """Read polygons like `0,0 640,0 640,200`, whatever separates or brackets the numbers."""
        return cls(tuple(map(_polygon, texts)))

    def corners(self, width: int, height: int) -> list[Floats]:
        """Each polygon's (n, 2) corners in the pixels of a picture."""
        return [
            np.array(each) * ((width, height) if np.max(each) <= 1 else 1) for each in self.polygons
        ]

    def ignores(self, boxes: Floats, width: int, height: int) -> Bools:
        """Whether each of (n, 4) boxes has its feet in a polygon."""
        if not self.polygons:
            return np.zeros(len(boxes), bool)
        x1, y1, x2, y2 = np.clip(boxes, 0, [width, height, width, height]).T
        feet = np.stack([(x1 + x2) / 2, y2 - _FEET * (y2 - y1)], axis=1).tolist()
        outlines = [each.astype(np.float32) for each in self.corners(width, height)]
        return np.array(
            [any(cv2.pointPolygonTest(one, at, False) >= 0 for one in outlines) for at in feet],
            bool,
        )

    def mask(self, width: int, height: int) -> Bools:
        """The (height, width) pixels that lie in a polygon."""
        mask = np.zeros((height, width), np.uint8)
        for corners in self.corners(width, height):  # Together, their overlaps would cancel.
            cv2.fillPoly(mask, [corners.round().astype(np.int32)], 1)
        return mask.astype(bool)

    def check(self, width: int, height: int) -> None:
        """Raise `SourceError` if a polygon was evidently drawn on a larger picture."""
        for number, corners in enumerate(self.corners(width, height), 1):
            if (corners.min(0) >= (width, height)).any():
                raise SourceError(f"polygon {number} lies outside the {width}x{height} picture")


def _polygon(text: str) -> Polygon:
    cells = re.findall(r"[^\s,;()\[\]]+", text)
    if len(cells) < 6 or len(cells) % 2 or not all(map(_NUMBER.fullmatch, cells)):
        raise SourceError('a polygon is three or more corners as x,y, like "0,0 640,0 640,200"')
    corners = np.array(cells, float).reshape(-1, 2)
    if np.linalg.matrix_rank(corners - corners[0]) < 2:
        raise SourceError("a polygon's corners must not all lie on one line")
    return tuple((x, y) for x, y in corners.tolist())
