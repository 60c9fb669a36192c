"""Where the picture that is shown lies in the one that is stored."""

from typing import NamedTuple

from app.clients.errors import SourceError
from models.crops import Box

Size = tuple[int, int]
"""Width and height."""


class Display(NamedTuple):
    """Both pictures are upright. Other trackers' boxes are in the stored one, and ours are shown.

    Attributes:
        window: The part of the stored picture that is shown.
        size: What that is stretched to.
        turns: The clockwise quarter turns that the user asked for, which both have had.
    """

    stored: Size
    window: Box
    size: Size
    turns: int = 0

    def to_shown(self, box: Box) -> Box:
        return _moved(box, self.window, Box(0, 0, *self.size))

    def to_stored(self, box: Box) -> Box:
        return _moved(box, Box(0, 0, *self.size), self.window)

    def to_file(self, box: Box) -> Box:
        """The box that no option changes: in the stored picture, without the user's turns."""
        box, (width, height) = self.to_stored(box), self.stored
        for _ in range(self.turns):
            box, width, height = Box(box.y1, width - box.x2, box.y2, width - box.x1), height, width
        return box


def quarter_turns(degrees: float) -> int:
    if degrees % 90:
        raise SourceError("a picture can be rotated by 90, 180 or 270 degrees, clockwise")
    return int(degrees) // 90 % 4


def _moved(box: Box, source: Box, target: Box) -> Box:
    """The box that lies in `target` as this one does in `source`."""

    def along(axis: int, value: int) -> int:
        scale = (target[axis + 2] - target[axis]) / (source[axis + 2] - source[axis])
        return target[axis] + round((value - source[axis]) * scale)

    return box if source == target else Box(*map(along, (0, 1, 0, 1), box))
