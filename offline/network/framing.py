"""A very small network that says which part of a person a crop shows."""

from typing import Any

import cv2
import numpy as np
import safetensors.numpy
from torch import Tensor, nn
from torch.nn import functional

from models.arrays import Floats
from models.crops import Batch, Crop, resize
from models.describer import Describer
from models.features.framing import PARTS, pad
from models.parallel import batches, parallel_map
from offline.network.augment import augment, cut_part
from offline.network.loop import ORDERS, People, Recipe, Trainer

STEPS, BATCH, SIZE = 4000, 64, (48, 24)
SHIFT_CROPS = 256
_CONVOLUTIONS = (3, 16, 3, 2), (16, 32, 3, 2), (32, 32, 3, 1), (32, 64, 3, 2), (64, 64, 3, 1)


class FramingTrainer(Trainer):
    weight_decay = 0.05

    def __init__(self, people: People, recipe: Recipe) -> None:
        super().__init__(people, recipe)
        layers: list[nn.Module] = [nn.InstanceNorm2d(3)]
        for shape in _CONVOLUTIONS:
            layers += [nn.Conv2d(*shape, padding=1), nn.BatchNorm2d(shape[1]), nn.ReLU()]
        head = nn.Linear(64 * SIZE[0] * SIZE[1] // 8**2, len(PARTS))
        self.network = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), head)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images.permute(0, 3, 1, 2).float())  # type: ignore[no-any-return]

    def groups(self) -> list[dict[str, Any]]:
        return [{"params": self.parameters(), "peak": 4e-3}]

    def loss(self, step: int, rng: np.random.Generator) -> Tensor:
        parts = rng.integers(-2, len(PARTS), BATCH).clip(0)  # Half are whole.
        images = self.tensor([self._example(part, rng) for part in parts])
        return functional.cross_entropy(self(images), self.tensor(parts))

    def _example(self, part: int, rng: np.random.Generator) -> Crop:
        row, other = rng.integers(len(self.people.crops), size=2)
        crop = self.people.coloured(row, int(rng.integers(len(ORDERS))))
        height, width = crop.shape[:2]
        if rng.random() < 0.15:  # A loose box, with scenery around the person.
            margin = round(width * rng.uniform(0.1, 0.6))
            scenery = resize(self.people.crops[other][:, : width // 4], height, width + 2 * margin)
            crop = np.hstack([scenery[:, :margin], crop, scenery[:, -margin:]])
        elif rng.random() < 0.4:  # A tight one.
            margin = round(width * rng.uniform(0, 0.18))
            crop = crop[:, margin : width - margin]
        top, bottom = np.clip(PARTS[part] + rng.uniform(-0.08, 0.08, 2) * [0.6, 1], 0, 1)
        if bottom < 0.5:  # Anything shorter than the shortest part counts as that.
            bottom = rng.uniform(0.33, 0.5)
        crop = augment(resize(cut_part(crop, top, bottom), 64, 32), rng, cutting=False)
        return np.asarray(cv2.resize(crop, SIZE[::-1], interpolation=cv2.INTER_AREA))


def learn_shifts(describer: Describer, people: People) -> bytes:
    """Measure how far padding each part moves each feature, for `models.features.framing`."""
    crops = people.crops[:: len(people.crops) // SHIFT_CROPS + 1]

    def means(part: int) -> dict[str, Floats]:
        sums: dict[str, Any] = {}
        for rows in batches(len(crops)):
            padded = [pad(cut_part(crop, *PARTS[part]), part) for crop in crops[rows]]
            for name, array in describer(Batch(padded, np.zeros(len(padded), int))).items():
                if array.ndim == 2:  # Patches are matched within their own row anyway.
                    sums[name] = sums.get(name, 0) + array.sum(0)
        return {name: total / len(crops) for name, total in sums.items()}

    each = parallel_map(means, range(len(PARTS)))
    shifts = {name: whole - [one[name] for one in each] for name, whole in each[0].items()}
    return safetensors.numpy.save({name: x.astype(np.float16) for name, x in shifts.items()})
