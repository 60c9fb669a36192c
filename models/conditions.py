"""Telling a sound colour crop from a grey, tiny or blank one."""

from enum import StrEnum

import cv2
import numpy as np

from models.crops import Crop, resize

LEAST_HEIGHT, LEAST_WIDTH = 40, 14
_LEAST_CONTRAST = 2.5  # Grey levels. Sensor noise and JPEG's blocks average out to less.
_LEAST_COLOUR = 1.0  # Levels of chroma that brightness does not explain.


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
    centred = pixels.reshape(-1, 3) - cv2.mean(pixels)[:3]
    (luma, *casts), (_, red, _), (_, _, blue) = (centred.T @ centred / len(centred)).tolist()
    if luma + red + blue < _LEAST_CONTRAST**2:
        return Condition.BLANK
    if red + blue - sum(cast**2 for cast in casts) / max(luma, 1e-6) < _LEAST_COLOUR**2:
        return Condition.GREY
    small = crop.shape[0] < LEAST_HEIGHT or crop.shape[1] < LEAST_WIDTH
    return Condition.TINY if small else Condition.COLOUR
