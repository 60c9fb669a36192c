"""A data set's crops as cameras send them: at many sizes, and as boxes in whole frames."""

from pathlib import Path

import numpy as np

from models.crops import resize
from offline.datasets import load_dataset, read_crop
from tests.harness.calls import jpeg

_SMALLEST, _LARGEST = np.array([70, 30]), np.array([900, 400])
_FRAME_HEIGHT, _FRAME_WIDTH = 1080, 1920
BOXES_PER_FRAME = 4


class Photographs:
    """Some crops, drawn evenly from a data set."""

    def __init__(self, dataset: Path, count: int) -> None:
        samples = load_dataset(dataset).samples
        chosen = [samples[row] for row in np.linspace(0, len(samples) - 1, count, dtype=int)]
        self.files = [sample.path.read_bytes() for sample in chosen]
        self.crops = [read_crop(sample) for sample in chosen]

    def at_many_sizes(self, count: int) -> list[bytes]:
        """JPEG files from 30x70 to 400x900 pixels, spread evenly in the logarithm of their size."""
        sizes = np.geomspace(_SMALLEST, _LARGEST, count).round().astype(int)
        np.random.default_rng(0).shuffle(sizes)
        return [jpeg(resize(crop, *size)) for crop, size in zip(self.crops, sizes, strict=False)]

    def in_frames(self, count: int) -> list[tuple[bytes, str]]:
        """A 1080p frame and a box for each crop. Several crops share a frame."""
        boxed = []
        for first in range(0, count, BOXES_PER_FRAME):
            frame = np.tile(self.crops[first], (_FRAME_HEIGHT // 16, _FRAME_WIDTH // 16, 1))
            frame, boxes = frame[:_FRAME_HEIGHT, :_FRAME_WIDTH].copy(), []
            for place, crop in enumerate(self.crops[first : first + BOXES_PER_FRAME], start=1):
                left, height, width = 350 * place, 130 * place, 52 * place
                frame[300 : 300 + height, left : left + width] = resize(crop, height, width)
                boxes.append(f"{left},300,{left + width},{300 + height}")
            file = jpeg(frame)
            boxed += [(file, box) for box in boxes]
        return boxed
