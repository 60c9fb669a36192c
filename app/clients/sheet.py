"""A contact sheet: the probe and its matches side by side, for a person to judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from app.clients.errors import printable
from models.crops import KEPT_HEIGHT, KEPT_WIDTH, Crop, resize

_COLUMNS, _GAP, _LINE = 11, 12, 15
_FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")  # Pillow's has no accents.


@dataclass(frozen=True)
class Tile:
    crop: Crop
    caption: Sequence[str]


def draw_sheet(title: str, tiles: Sequence[Tile]) -> Image.Image:
    """Lay the tiles out in rows, under a title."""
    font = ImageFont.truetype(_FONT, 11)
    across = KEPT_WIDTH + _GAP
    down = KEPT_HEIGHT + _LINE * max(len(tile.caption) for tile in tiles) + _GAP
    top, rows = _LINE + 2 * _GAP, -(-len(tiles) // _COLUMNS)
    width = max(min(len(tiles), _COLUMNS) * across, round(font.getlength(title)) + _GAP) + _GAP
    sheet = Image.new("RGB", (width, top + rows * down), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), title, "black", font)
    for number, tile in enumerate(tiles):
        row, column = divmod(number, _COLUMNS)
        x, y = _GAP + column * across, top + row * down
        sheet.paste(Image.fromarray(resize(tile.crop, KEPT_HEIGHT, KEPT_WIDTH)), (x, y))
        for line, text in enumerate(tile.caption):
            pen.text((x, y + KEPT_HEIGHT + 3 + line * _LINE), _fit(text, font), "black", font)
    return sheet


def _fit(text: str, font: ImageFont.FreeTypeFont) -> str:
    text = printable(text)
    while font.getlength(text) > KEPT_WIDTH:
        text = text[:-2] + "…"
    return text
