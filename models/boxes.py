"""Boxes that are written as text."""

import re
from collections.abc import Sequence
from typing import Literal

from models.crops import Box

Layout = Literal["corners", "centre", "size"]

LAYOUTS: dict[Layout, tuple[str, ...]] = {
    "corners": ("x1", "y1", "x2", "y2"),
    "centre": ("cx", "cy", "width", "height"),
    "size": ("x1", "y1", "width", "height"),
}
_SPELLINGS = {  # The likeliest first: a bare x may be a place in the world.
    "x1": "x0 x1 xmin minx left xtl tlx topleftx l x",
    "y1": "y0 y1 ymin miny top ytl tly toplefty t y",
    "x2": "x2 xmax maxx right xbr brx bottomrightx",
    "y2": "y2 ymax maxy bottom ybr bry bottomrighty",
    "cx": "cx xc xcenter centerx xcentre centrex xmid midx",
    "cy": "cy yc ycenter centery ycentre centrey ymid midy",
    "width": "w width",
    "height": "h height",
}
_HEADING = re.compile(r"(?P<prefix>boundingbox|bbox|box|bb|rect|roi)?(?P<name>.*?)(px|pixels)?")


def box_columns(headings: Sequence[str]) -> tuple[Layout, list[int]] | None:
    """Find the four columns of a box, however a header spells them. Part of a box is refused."""
    parts = [_HEADING.fullmatch(re.sub(r"[\W_]", "", each.casefold())) for each in headings]
    named = [(bool(part["prefix"]), part["name"], at) for at, part in enumerate(parts) if part]
    # A `bbox_width` is the box's, beside a `width` that is the image's.
    columns = {name: at for _, name, at in sorted(named)}
    if {"x0", "y0", "x1", "y1"} <= columns.keys():
        columns |= {"x2": columns["x1"], "y2": columns["y1"]}
    found = {
        role: spelling
        for role, spellings in _SPELLINGS.items()
        for spelling in reversed(spellings.split())
        if spelling in columns
    }
    for layout, roles in LAYOUTS.items():
        if found.keys() >= set(roles):
            return layout, [columns[found[role]] for role in roles]
    if loose := [name for role, name in found.items() if len(role) == 2 and len(name) > 1]:
        raise ValueError(
            f"the column {headings[columns[loose[0]]]!r} is only part of a box; "
            "name four columns x1, y1, x2 and y2"
        )
    return None


def to_corners(layout: Layout, numbers: Sequence[float]) -> Box:
    """Convert a box's four numbers, to the nearest pixel."""
    x, y, across, down = numbers
    if layout == "centre":
        x, y = x - across / 2, y - down / 2
    if layout != "corners":
        across, down = x + across, y + down
    return Box(round(x), round(y), round(across), round(down))


def parse_box(text: str) -> Box:
    """Read `x1,y1,x2,y2`, with or without brackets. A ValueError says what is wrong."""
    corners = text.strip().strip("[]()").split(",")
    if len(corners) != len(Box._fields):
        raise ValueError(f"the box {text!r} is not four numbers, as x1,y1,x2,y2")
    return parse_corners(corners)


def parse_corners(cells: Sequence[str], layout: Layout = "corners") -> Box:
    box = to_corners(layout, list(map(_pixels, cells)))
    if min(box.x2 - box.x1, box.y2 - box.y1) <= 1:
        wanted = "corners in pixels, not sizes or" if layout == "corners" else "pixels, not"
        raise ValueError(f"the box {','.join(cells)} encloses nothing; give {wanted} fractions")
    return box


def _pixels(cell: str) -> float:
    try:
        if abs(number := float(cell)) < 2**63:
            return number
    except ValueError:
        pass
    raise ValueError(f"the box's corner {cell!r} is not a number like 1200.5")
