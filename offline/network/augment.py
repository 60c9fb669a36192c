"""Make a training crop look as if another camera, and another detector, had produced it."""

import math
from typing import Any

import cv2
import numpy as np

from models.crops import Crop
from models.features.framing import PADDING


def cut_part(crop: Crop, top: float, bottom: float) -> Crop:
    """Keep the rows between two shares of a crop's height."""
    return crop[int(top * len(crop)) : math.ceil(bottom * len(crop))]


def augment(crop: Crop, rng: np.random.Generator, *, cutting: bool = True) -> Crop:
    """Return the crop reframed, and perhaps blurred, relit, grey, hidden, compressed or cut."""
    height, width = crop.shape[:2]
    scale = rng.uniform(0.88, 1.08) * np.array([rng.uniform(0.85, 1.2), 1])
    scale[0] *= rng.choice([-1, 1])
    centre = np.array([width - 1, height - 1]) / 2
    shift = centre * (1 - scale) + rng.uniform(-1, 1, 2) * [0.08 * width, 0.04 * height]
    warp = np.column_stack([np.diag(scale), shift])
    image: Any = cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REFLECT)

    if rng.random() < 0.3:
        factor = rng.uniform(0.35, 0.8)
        small = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        image = cv2.resize(small, (width, height))
    if rng.random() < 0.8:
        saturation = rng.uniform(0.6, 1.5)
        image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
        gain = np.exp(rng.uniform(-0.35, 0.3) + rng.normal(0, 0.06, 3))
        curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.uniform(-0.45, 0.45))
        image = cv2.LUT(image, np.clip(255 * curve * gain, 0, 255).astype(np.uint8)[None])
    if rng.random() < 0.06:
        image = cv2.transform(image, np.full((3, 3), 1 / 3))
    if rng.random() < 0.15:
        tall, wide = rng.integers([height // 8, width // 4], [height // 3, 2 * width // 3])
        top, left = rng.integers([height - tall, width - wide])
        image[top : top + tall, left : left + wide] = rng.integers(256, size=3)
    if rng.random() < 0.25:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(12, 70))
        image = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
    if cutting and rng.random() < 0.08:
        image[round(height * rng.uniform(0.4, 0.7)) :] = PADDING
    return np.asarray(image, np.uint8)
