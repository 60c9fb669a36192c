"""Training the Feature Fusion Network: to name people, and at last to imitate the transformer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.crops import resize
from models.features.elf16 import elf16
from offline.network.augment import augment
from offline.network.ffn import SIZE, TAUGHT, FusionNetwork
from offline.network.loop import ORDERS, People, Recipe, Trainer, half_precision, rise_and_fall
from offline.network.train_transformer import SMALL_SIZE
from offline.network.transformer import READ_BLOCKS, STRIPES, WIDTH, Stripes, Transformer

STEPS, PEOPLE_PER_BATCH, CROPS_PER_PERSON = 16_400, 12, 4
STAGE_STEPS = 7000  # The rate rises and falls once in each stage.
IMITATION_WEIGHT, TEACHER_CROPS = 10.0, 512


class Teacher:
    """The transformer's stripes, along the axes in which they vary most. It is not trained."""

    def __init__(self, network: Transformer, people: People) -> None:
        self._stripes, self._device = Stripes(network, SMALL_SIZE).eval(), network.token.device
        rows = np.linspace(0, len(people.crops) - 1, min(TEACHER_CROPS, len(people.crops)))
        crops = [people.coloured(int(row), i % len(ORDERS)) for i, row in enumerate(rows)]
        sample = torch.cat([self._read(crops[i : i + 32]) for i in range(0, len(crops), 32)])
        self._mean = sample.mean(0)
        centred = (sample - self._mean).flatten(0, 1)
        self._axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -TAUGHT:]

    def __call__(self, crops: Any) -> Tensor:
        return ((self._read(crops) - self._mean) @ self._axes).flatten(1)  # type: ignore[no-any-return]

    def _read(self, crops: Any) -> Tensor:
        images = torch.from_numpy(np.stack([resize(crop, *SMALL_SIZE) for crop in crops]))
        with torch.no_grad(), half_precision(self._device):
            blocks: Tensor = self._stripes(images.to(self._device)).float()
        return blocks.view(-1, len(READ_BLOCKS), STRIPES, WIDTH).transpose(1, 2).flatten(2)


class FusionTrainer(Trainer):
    """Label-smoothed softmax on every head, and a triplet loss on the two whole-body heads."""

    weight_decay = 0.05

    def __init__(self, people: People, recipe: Recipe, teacher: Teacher | None) -> None:
        super().__init__(people, recipe)
        network: Any = FusionNetwork(pretrained=recipe.pretrained, taught=teacher is not None)
        self.network, self._teacher = network.to(memory_format=torch.channels_last), teacher
        self.classifiers = nn.ModuleList(nn.Linear(w, people.size, False) for w in network.widths)
        for weight in self.classifiers.parameters():
            nn.init.normal_(weight, std=0.01)

    def groups(self) -> list[dict[str, Any]]:
        return [{"params": self.parameters(), "peak": 2e-3}]

    def rate(self, step: int) -> float:
        start = step - step % STAGE_STEPS
        return rise_and_fall((step - start + 0.5) / min(STAGE_STEPS, self.recipe.steps - start))

    def loss(self, step: int, rng: np.random.Generator) -> Tensor:
        last_stage = step // STAGE_STEPS == (self.recipe.steps - 1) // STAGE_STEPS
        teacher = self._teacher if last_stage else None
        rows = rng.permutation(self.people.draw(PEOPLE_PER_BATCH, CROPS_PER_PERSON, rng))
        recoloured = teacher is not None and step % 2 == 1
        if recoloured:  # These need no label, so each may be anybody, in any colours.
            rows = rng.integers(len(self.people.crops), size=len(rows))
        orders = rng.integers(len(ORDERS), size=len(rows)) * recoloured
        coloured = map(self.people.coloured, rows, orders)
        crops = [augment(resize(crop, *SIZE), rng) for crop in coloured]
        # Style mixing slows early learning, so it waits until the people have been learnt once.
        maps = self.network.maps(self.tensor(crops), mixed=step >= STAGE_STEPS and not teacher)
        losses = [] if recoloured else [self._identify(maps[-1], crops, rows)]
        if teacher:
            likeness = functional.cosine_similarity(self.network.imitate(maps), teacher(crops))
            losses.append(IMITATION_WEIGHT * (1 - likeness).mean())
        return torch.stack(losses).sum()

    def _identify(self, top: Tensor, crops: Any, rows: Any) -> Tensor:
        # Colours memorise people quickly, so most crops of a batch do without them.
        elf = self.tensor([elf16(crop) for crop in crops[: max(2, len(crops) // 3)]])
        heads, people = self.network.heads(top, elf), self.tensor(self.people.labels[rows]).long()
        fused, body, *parts = (
            functional.cross_entropy(classifier(head), people, label_smoothing=0.1)
            for classifier, head in zip(self.classifiers, heads, strict=True)
        )
        softmax = (fused + body) / 2 + torch.stack(parts).mean()
        return softmax + (batch_hard(heads[0], people) + batch_hard(heads[1], people)) / 2


def batch_hard(features: Tensor, people: Tensor, sharpness: float = 12) -> Tensor:
    """Soft-margin loss on each crop's least similar match and most similar non-match."""
    directions = functional.normalize(features)
    cosines = directions @ directions.T
    same = people[:, None] == people
    positive = cosines.masked_fill(~same, 1).amin(1)
    negative = cosines.masked_fill(same, -1).amax(1)
    return functional.softplus(sharpness * (negative - positive)).mean()
