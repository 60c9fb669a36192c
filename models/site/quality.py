"""Kinds of crop that resemble their own kind, whoever they show."""

from collections.abc import Sequence

import cv2
import numpy as np

from models.arrays import Ints
from models.conditions import Condition
from models.crops import Crop, resize
from models.describer import Describer
from models.parallel import batches, parallel_map

# Of Market-1501's training crops, 99% are above 6. Blurred ones begin to look alike below 4.5.
_BLURRED, _SOFT = 3.0, 4.5


def quality(crop: Crop, condition: Condition, part: int = 0) -> str:
    """Name a crop's kind, such as "colour" or "blurred partial grey".

    Args:
        part: From `Describer.parts`. Any but 0 is partial.
    """
    if condition in (Condition.BLANK, Condition.TINY):
        return condition.value
    grey = cv2.cvtColor(resize(crop, 64, 32), cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (
        float(cv2.Laplacian(image, -1)[2:-2, 2:-2].std())
        for image in (grey, cv2.GaussianBlur(grey, (0, 0), 2))
    )
    blur = "blurred " if fine < _BLURRED * coarse else "soft " if fine < _SOFT * coarse else ""
    return f"{blur}{'partial ' if part else ''}{condition.value}"


def assess(
    describer: Describer, crops: Sequence[Crop], conditions: Sequence[Condition]
) -> tuple[Ints, list[str]]:
    """Return one or more crops' parts, which `Bundle.embed` takes, and their qualities."""

    def run(rows: slice) -> tuple[Ints, list[str]]:
        parts = describer.parts(crops[rows])
        return parts, list(map(quality, crops[rows], conditions[rows], parts.tolist()))

    parts, qualities = zip(*parallel_map(run, batches(len(crops))), strict=True)
    return np.concatenate(parts), [one for some in qualities for one in some]
