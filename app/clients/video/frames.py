"""Frames, where their picture lies in the stored one, and a folder of them as a recording."""

import configparser
import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from app.clients.errors import SourceError
from models.crops import Box, Crop, to_rgb, upright
from models.errors import CropError

Size = tuple[int, int]
"""Width and height."""

_NUMBERED = re.compile(r"(?!\.).*?(\d+)\.(jpe?g|png|webp|bmp)", re.IGNORECASE)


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


class Frame(NamedTuple):
    """One picture of a recording or a stream.

    Attributes:
        number: Counted from 1.
        seconds: Since the first frame.
        pixels: Gives upright RGB, converting it only once, or raises `SourceError`.
    """

    number: int
    seconds: float
    pixels: Callable[[], Crop]


class Frames(Protocol):
    """Footage that is read once, forwards.

    Attributes:
        remarks: What had to be put right in reading it.
    """

    remarks: set[str]

    def __iter__(self) -> Iterator[Frame]:
        """The numbers of frames that are lost are passed over."""


class StoredFrames(Frames, Protocol):
    """The frames of one file or folder.

    Attributes:
        length: Its frames, as it declares them, or else 0.
        duration: Its seconds, likewise.
        rate: Its usual frames a second.
    """

    display: Display
    length: int
    duration: float
    rate: float

    def digest(self) -> str:
        """Of the contents, so the same for a copy and different for any other recording."""

    def close(self) -> None: ...


class FrameFolder:
    """Images whose names end in their number, or a MOTChallenge sequence with those in `img1`."""

    def __init__(self, folder: Path, fps: float | None, turns: int = 0) -> None:
        self._folder = folder / "img1" if (folder / "img1").is_dir() else folder
        self._names, self._turns = dict(sorted(_numbered(self._folder).items())), turns
        self.rate = fps or _frame_rate(self._folder.resolve().parent / "seqinfo.ini")
        height, width, _ = next(iter(self)).pixels().shape
        size, self.length = (width, height), max(self._names)
        self.display = Display(size, Box(0, 0, width, height), size, turns)
        self.duration = self.length / self.rate
        self.remarks: set[str] = set()

    def __iter__(self) -> Iterator[Frame]:
        for number, name in self._names.items():
            pixels = cache(partial(read_image, self._folder / name, self._turns))
            yield Frame(number, (number - 1) / self.rate, pixels)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in self._names.values():
            digest.update((self._folder / name).read_bytes())
        return digest.hexdigest()

    def close(self) -> None:
        """No file stays open."""


def read_image(path: Path, turns: int) -> Crop:
    """Decode a whole picture, and give it so many clockwise quarter turns."""
    try:
        return np.asarray(to_rgb(upright(path.read_bytes())).rotate(-90 * turns, expand=True))
    except (OSError, CropError) as error:
        raise SourceError(f"{path} cannot be read ({error})") from None


def _numbered(folder: Path) -> dict[int, str]:
    """Map frames, counted from 1, to file names, which may count from 0."""
    names: dict[int, str] = {}
    for path in folder.iterdir():
        if match := _NUMBERED.fullmatch(path.name):
            other = names.setdefault(int(match[1]), path.name)
            if other != path.name:
                raise SourceError(f"{other} and {path.name} in {folder} have the same number")
    if not names:
        raise SourceError(f"{folder} holds no numbered images, such as 000001.jpg")
    return {number + 1: name for number, name in names.items()} if 0 in names else names


def _frame_rate(seqinfo: Path) -> float:
    settings = configparser.ConfigParser()
    try:
        settings.read(seqinfo, encoding="utf-8-sig")
        rate = settings.getfloat("Sequence", "frameRate")
    except (configparser.Error, ValueError):
        rate = 0
    if not rate > 0:
        raise SourceError(f"give --fps, since there is no frameRate in {seqinfo}")
    return rate
