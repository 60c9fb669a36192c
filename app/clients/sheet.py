"""Pictures for a person to judge: a search's contact sheet, and a frame with its polygons."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from app.clients.errors import printable
from app.clients.video.regions import Regions
from models.crops import KEPT_HEIGHT, KEPT_WIDTH, Crop, resize

_COLUMNS, _GAP, _LINE = 11, 12, 15
_GRID, _TINT = (255, 255, 255, 90), (255, 0, 0, 80)
_FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")  # Pillow's has no accents.


def draw_sheet(title: str, tiles: Sequence[tuple[Crop, Sequence[str]]]) -> Image.Image:
    """Lay crops and their captions out in rows, under a title."""
    font = ImageFont.truetype(_FONT, 11)
    across = KEPT_WIDTH + _GAP
    down = KEPT_HEIGHT + _LINE * max(len(caption) for _, caption in tiles) + _GAP
    top, rows = _LINE + 2 * _GAP, -(-len(tiles) // _COLUMNS)
    width = max(min(len(tiles), _COLUMNS) * across, round(font.getlength(title)) + _GAP) + _GAP
    sheet = Image.new("RGB", (width, top + rows * down), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), title, "black", font)
    for number, (crop, caption) in enumerate(tiles):
        row, column = divmod(number, _COLUMNS)
        x, y = _GAP + column * across, top + row * down
        sheet.paste(Image.fromarray(resize(crop, KEPT_HEIGHT, KEPT_WIDTH)), (x, y))
        for line, text in enumerate(caption):
            pen.text((x, y + KEPT_HEIGHT + 3 + line * _LINE), _fit(text, font), "black", font)
    return sheet


def draw_regions(pixels: Crop, regions: Regions) -> Image.Image:
    """Tint and number the polygons, under a grid from which their corners can be read."""
    image = Image.fromarray(pixels)
    width, height = image.size
    step = next((each for each in (20, 50, 100, 200) if max(image.size) <= 13 * each), 500)
    font = ImageFont.truetype(_FONT, max(step // 7, 9))
    pen = ImageDraw.Draw(image, "RGBA")
    write = partial(pen.text, fill="white", font=font, stroke_width=1, stroke_fill="black")
    for x in range(step, width, step):
        pen.line((x, 0, x, height), _GRID)
        write((x + 2, 1), str(x))
    for y in range(step, height, step):
        pen.line((0, y, width, y), _GRID)
        write((2, y + 1), str(y))
    for number, corners in enumerate(regions.corners(width, height), 1):
        pen.polygon(corners.ravel().tolist(), _TINT, "red")
        write(tuple(corners.clip(0, image.size).mean(0)), f"Ignored: {number}", anchor="mm")
    return image


def _fit(text: str, font: ImageFont.FreeTypeFont) -> str:
    text = printable(text)
    while font.getlength(text) > KEPT_WIDTH:
        text = text[:-2] + "…"
    return text
