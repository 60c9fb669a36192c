"""The frames of a folder of numbered images."""

import configparser
import hashlib
import re
from pathlib import Path

import numpy as np
from PIL import Image

from app.clients.errors import SourceError
from app.clients.video.frames import Frame

_NUMBERED = re.compile(r"(?!\.).*?(\d+)\.(jpe?g|png|webp|bmp)", re.IGNORECASE)


class FrameFolder:
    """Images whose names end in their number, or a MOTChallenge sequence with those in `img1`."""

    def __init__(self, folder: Path, fps: float | None) -> None:
        self._folder = folder / "img1" if (folder / "img1").is_dir() else folder
        self._names = _numbered(self._folder)
        self._fps = fps or _frame_rate(self._folder.resolve().parent / "seqinfo.ini")
        height, width, _ = self.read(min(self._names)).pixels.shape
        self.size = width, height
        digest = hashlib.sha256()
        for number in sorted(self._names):
            digest.update((self._folder / self._names[number]).read_bytes())
        self.digest = digest.hexdigest()

    def read(self, number: int) -> Frame:
        if number not in self._names:
            raise SourceError(f"{self._folder} has no image for frame {number}")
        path = self._folder / self._names[number]
        try:
            with Image.open(path) as image:
                return Frame(np.asarray(image.convert("RGB")), (number - 1) / self._fps)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise SourceError(f"{path} cannot be read ({error})") from None

    def close(self) -> None:
        """No file stays open."""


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
