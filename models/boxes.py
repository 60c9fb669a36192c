"""Boxes that are written as text."""

from collections.abc import Sequence

from models.crops import Box


def parse_box(text: str) -> Box:
    """Read `x1,y1,x2,y2`, with or without brackets. A ValueError says what is wrong."""
    corners = text.strip().strip("[]()").split(",")
    if len(corners) != len(Box._fields):
        raise ValueError(f"the box {text!r} is not four numbers, as x1,y1,x2,y2")
    return parse_corners(corners)


def parse_corners(corners: Sequence[str]) -> Box:
    """Read x1, y1, x2 and y2, to the nearest pixel."""
    box = Box(*map(_pixel, corners))
    if min(box.x2 - box.x1, box.y2 - box.y1) <= 1:
        raise ValueError(
            f"the box {','.join(corners)} encloses nothing; "
            "give corners in pixels, not sizes or fractions"
        )
    return box


def _pixel(corner: str) -> int:
    try:
        return round(float(corner))
    except (ValueError, OverflowError):
        raise ValueError(f"the box's corner {corner!r} is not a number like 1200.5") from None
