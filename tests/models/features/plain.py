"""Pieces shared by the plain, slow versions that the compiled features are checked against."""

import colorsys

import numpy as np

from models.features import retinex as compiled_retinex
from models.features.canvas import planes


def retinex(image):
    """The compiled Retinex, from and to a crop."""
    return compiled_retinex.retinex(planes(image)).transpose(1, 2, 0).astype(np.uint8)


def normalised(values):
    return values / np.linalg.norm(values)


def column_weights(spread):
    return np.exp(-(((np.arange(48) - 23.5) / (48 * spread)) ** 2) / 2)


def hsv_planes(image):
    """Hue, saturation and value, each from 0 to 1."""
    return np.array([[colorsys.rgb_to_hsv(*rgb) for rgb in row] for row in image / 255]).transpose(
        2, 0, 1
    )


def moved_mass(actual, expected):
    """The largest share of any histogram (along the last axis) that lies in another bin."""
    return np.abs(actual - expected).sum(axis=-1).max() / 2
