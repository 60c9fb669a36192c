"""Drawn people, so that examples and tests need nobody's photograph."""

import colorsys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from models.crops import Crop

HEIGHT, WIDTH = 128, 64

_Colour = tuple[int, ...]
_Point = tuple[float, float]

_ZOOM = 3  # Drawn large and then reduced, which smooths the edges.
_GOLDEN = (5**0.5 - 1) / 2  # Steps of this size keep nearby numbers' hues far apart.
_PERSON, _CAMERA, _SHOT = range(3)  # Separate random streams.
_SKINS = [(244, 208, 177), (224, 172, 128), (186, 128, 88), (141, 92, 60), (96, 62, 44)]
_HAIRS = [(28, 24, 24), (74, 48, 32), (132, 76, 38), (208, 172, 100), (176, 176, 180)]
_PATTERNS = ("plain", "hoops", "band", "jacket", "yoke", "badge")


@dataclass(frozen=True)
class _Look:
    """What stays the same about a person from camera to camera."""

    skin: _Colour
    hair: _Colour
    top: _Colour
    trim: _Colour
    trousers: _Colour
    shoes: _Colour
    bag: _Colour | None
    pattern: str
    long_hair: bool
    long_sleeves: bool
    shorts: bool
    half_width: float


class _Pen:
    """Draws in the crop's pixels, with x measured from the person's middle."""

    def __init__(self, image: Image.Image, middle: float, drop: float, scale: float) -> None:
        self._draw = ImageDraw.Draw(image)
        self._middle, self._drop, self._scale = middle, drop, scale

    def _place(self, x: float, y: float) -> _Point:
        down = HEIGHT / 2 + self._drop + (y - HEIGHT / 2) * self._scale
        return _ZOOM * (self._middle + x * self._scale), _ZOOM * down

    def box(self, colour: _Colour, start: _Point, end: _Point, radius: float = 0) -> None:
        corners = self._place(*start), self._place(*end)
        self._draw.rounded_rectangle(corners, round(radius * _ZOOM), colour)

    def oval(self, colour: _Colour, centre: _Point, across: float, down: float) -> None:
        x, y = centre
        self._draw.ellipse(
            self._place(x - across, y - down) + self._place(x + across, y + down), colour
        )

    def limb(self, colour: _Colour, start: _Point, end: _Point, width: float) -> None:
        ends = self._place(*start), self._place(*end)
        self._draw.line(ends, colour, round(width * self._scale * _ZOOM))
        for joint in (start, end):
            self.oval(colour, joint, width / 2 - 0.2, width / 2 - 0.2)


def draw_person(person: int, camera: int = 0, shot: int = 0) -> Crop:
    """Return a 128x64 drawing. The same three numbers always give the same pixels.

    Args:
        person: Chooses the clothes, hair and bag.
        camera: Chooses the background, the light and its tint.
        shot: Chooses the pose, the framing and the sensor's noise.
    """
    setting = np.random.default_rng([_CAMERA, camera])
    moment = np.random.default_rng([_SHOT, person, camera, shot])
    image = _background(setting, moment)
    across, drop = moment.uniform(-2, 2, 2)
    pen = _Pen(image, WIDTH / 2 + across, drop, moment.uniform(0.96, 1.02))
    look, stride = _look(person), moment.uniform(0, 5)
    _draw_legs(pen, look, stride)
    _draw_top(pen, look, stride)
    _draw_head(pen, look)

    light = setting.uniform(0.88, 1.08) * setting.uniform(0.96, 1.04, 3)
    shade = 1 + setting.uniform(-0.1, 0.1) * np.linspace(-1, 1, WIDTH)[:, None]
    noise = moment.normal(0, 2, (HEIGHT, WIDTH, 1))
    pixels = np.asarray(image.reduce(_ZOOM)) * light * shade + noise
    return np.asarray(np.clip(pixels, 0, 255), np.uint8)


def write_people(
    folder: Path, people: Iterable[int], cameras: Sequence[str], shots: int = 1
) -> None:
    """Write a data set of drawn people as `person/camera/shot.png`, such as `007/door/0.png`."""
    for person in people:
        for camera, name in enumerate(cameras):
            place = folder / f"{person:03d}" / name
            place.mkdir(parents=True, exist_ok=True)
            for shot in range(shots):
                Image.fromarray(draw_person(person, camera, shot)).save(place / f"{shot}.png")


def _colour(hue: float, saturation: float, value: float) -> _Colour:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def _look(person: int) -> _Look:
    rng = np.random.default_rng([_PERSON, person])
    hue = person * _GOLDEN
    bag = _colour(rng.random(), 0.6, rng.uniform(0.3, 0.8))
    return _Look(
        skin=_SKINS[rng.integers(len(_SKINS))],
        hair=_HAIRS[rng.integers(len(_HAIRS))],
        top=_colour(hue, rng.uniform(0.45, 0.9), rng.uniform(0.5, 0.95)),
        trim=_colour(hue + rng.uniform(0.2, 0.8), rng.uniform(0, 0.7), rng.choice([0.25, 0.95])),
        trousers=_colour(person * 2**0.5, rng.uniform(0.25, 0.75), rng.uniform(0.25, 0.75)),
        shoes=_colour(rng.random(), 0.2, rng.choice([0.15, 0.92])),
        bag=bag if rng.random() < 0.4 else None,
        pattern=_PATTERNS[rng.integers(len(_PATTERNS))],
        long_hair=rng.random() < 0.4,
        long_sleeves=rng.random() < 0.6,
        shorts=rng.random() < 0.25,
        half_width=rng.uniform(11.5, 14),
    )


def _background(setting: np.random.Generator, moment: np.random.Generator) -> Image.Image:
    hue, value = setting.random(), setting.uniform(0.68, 0.82)
    image = Image.new("RGB", (WIDTH * _ZOOM, HEIGHT * _ZOOM), _colour(hue, 0.1, value))
    pen = _Pen(image, 0, 0, 1)
    horizon, pillar = setting.uniform(70, 95), moment.uniform(-10, WIDTH)
    pen.box(_colour(hue, 0.12, value - 0.06), (pillar, 0), (pillar + 12, horizon))
    pen.box(_colour(hue + 0.1, 0.06, value - 0.16), (0, horizon), (WIDTH, HEIGHT))
    pen.oval(_colour(hue + 0.1, 0.06, value - 0.26), (WIDTH / 2, 122), 20, 4)
    return image


def _draw_legs(pen: _Pen, look: _Look, stride: float) -> None:
    for side in (-1, 1):
        hip = side * look.half_width / 2
        knee, ankle = (hip + side * stride / 2, 92), (hip + side * stride, 115)
        pen.limb(look.skin if look.shorts else look.trousers, knee, ankle, look.half_width - 4)
        pen.limb(look.trousers, (hip, 68), knee, look.half_width - 1)
        pen.oval(look.shoes, (ankle[0] + side, 119), 6, 3.5)


def _draw_top(pen: _Pen, look: _Look, stride: float) -> None:
    half = look.half_width
    if look.long_hair:
        pen.box(look.hair, (-9.5, 8), (9.5, 30), 4)
    for side in (-1, 1):
        elbow, wrist = (side * (half + 3), 46), (side * (half + 4), 63 + side * stride / 2)
        pen.oval(look.skin, (wrist[0], wrist[1] + 4), 2.8, 3.5)
        pen.limb(look.top if look.long_sleeves else look.skin, elbow, wrist, 6)
        pen.limb(look.top, (side * (half - 1), 29), elbow, 7.5)
    pen.box(look.top, (-half, 25), (half, 69), 3)
    marks: dict[str, list[tuple[float, float, float]]] = {  # Half width, top and bottom.
        "hoops": [(half, top, top + 3.5) for top in range(31, 64, 8)],
        "band": [(half, 41, 52)],
        "jacket": [(4, 25, 69)],
        "yoke": [(half, 25, 38)],
        "badge": [(6, 36, 48)],
    }
    for reach, top, bottom in marks.get(look.pattern, []):
        pen.box(look.trim, (-reach, top), (reach, bottom), 1)
    if look.bag:
        pen.limb(look.bag, (3 - half, 26), (half - 1, 60), 2.2)
        pen.box(look.bag, (half - 7, 57), (half + 7, 74), 2.5)


def _draw_head(pen: _Pen, look: _Look) -> None:
    pen.limb(look.skin, (0, 18), (0, 25), 6.5)
    pen.oval(look.hair, (0, 11), 8.5, 8)
    pen.oval(look.skin, (0, 15), 6.8, 7.5)
    pen.oval(look.hair, (-1, 8), 6.5, 3.2)
