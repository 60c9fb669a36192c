"""Telling a sound colour crop from a grey, blurred, tiny or blank one."""

import math
from enum import StrEnum

import cv2
import numpy as np

from models.crops import Crop, resize

LEAST_HEIGHT, LEAST_WIDTH = 40, 14
_LEAST_CONTRAST = 2.5  # Grey levels. Sensor noise and JPEG's blocks average out to less.
# Levels of chroma beyond a cast. Compression keeps plain grey exact, but adds false colour to a
# tint, and more to a stronger one. Tuned on altered copies of Market-1501's training folder.
_LEAST_COLOUR, _PER_TINT, _ALWAYS_COLOUR = 0.35, 6.4, 1.5
# Of Market-1501's training crops, 99% are above 6. Blurred ones begin to look alike below 4.5.
_BLURRED, _SOFT = 3.0, 4.5


class Condition(StrEnum):
    """What a crop has to offer the methods. The first that applies, from the bottom up."""

    COLOUR = "colour"
    TINY = "tiny"
    GREY = "grey"
    BLANK = "blank"


WARNINGS = {
    Condition.TINY: f"the probe is under {LEAST_WIDTH}x{LEAST_HEIGHT} pixels, so matches are weak",
    Condition.GREY: "the probe is grey or infrared, so matches are weak",
    Condition.BLANK: "the probe is blank, so its matches mean nothing",
}


def condition(crop: Crop) -> Condition:
    """Judge a crop. An infrared camera's pink or green cast still counts as grey."""
    pixels = cv2.cvtColor(resize(crop, 32, 16).astype(np.float32), cv2.COLOR_RGB2YCrCb)
    if math.hypot(*cv2.meanStdDev(pixels)[1].flat) < _LEAST_CONTRAST:
        return Condition.BLANK
    if _is_grey(pixels):
        return Condition.GREY
    small = crop.shape[0] < LEAST_HEIGHT or crop.shape[1] < LEAST_WIDTH
    return Condition.TINY if small else Condition.COLOUR


def quality(crop: Crop, condition: Condition, part: int = 0) -> str:
    """Name a crop's kind, such as "blurred partial grey". Crops of one kind resemble each other.

    Args:
        part: From `Describer.parts`. Any but 0 is partial.
    """
    if condition in (Condition.BLANK, Condition.TINY):
        return condition.value
    grey = cv2.cvtColor(resize(crop, 64, 32), cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (
        cv2.meanStdDev(cv2.Laplacian(image, -1)[2:-2, 2:-2])[1].item()
        for image in (grey, cv2.GaussianBlur(grey, (0, 0), 2))
    )
    blur = "blurred " if fine < _BLURRED * coarse else "soft " if fine < _SOFT * coarse else ""
    return f"{blur}{'partial ' if part else ''}{condition.value}"


def _is_grey(pixels: cv2.typing.MatLike) -> bool:
    """Whether chroma is only a cast, in cells so large that JPEG's blur of it averages out.

    A cast is constant, or in proportion to brightness. A mix of the two would also explain any
    dark coat on a plain ground. Infrared tints towards pink or green, where Cr and Cb move
    together; daylight tints towards blue or amber, where they cancel, and so gets no allowance.
    """
    cells = cv2.resize(pixels, (4, 8), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    cells = cells - (0, 0.5, 0.5)  # OpenCV centres floating-point chroma on a half.
    luma, red, blue = (cells.sum(0) / len(cells)).tolist()
    (yy, yr, yb), (_, rr, _), (_, _, bb) = (cells.T @ cells / len(cells)).tolist()
    beyond_cast = rr + bb - max(red**2 + blue**2, (yr**2 + yb**2) / yy)
    least = min(_LEAST_COLOUR + _PER_TINT * abs(red + blue) / luma, _ALWAYS_COLOUR)
    return bool(beyond_cast < least**2)
