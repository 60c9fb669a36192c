"""Fine-tuning the transformer to tell people apart, gently enough that it still travels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.crops import resize
from offline.network.augment import augment
from offline.network.loop import ORDERS, People, Recipe, Trainer, half_precision
from offline.network.transformer import DEPTH, PATCH, SIZE, WIDTH, Transformer, pooling

STEPS, PEOPLE_PER_BATCH, CROPS_PER_PERSON = 3200, 16, 3
FROZEN_BLOCKS, PEAK_RATE, RATE_PER_BLOCK = 3, 1.5e-4, 0.85
SMALL_SIZE, SMALL_SHARE = (140, 70), 0.75  # Most steps take a smaller input, for speed.
TEMPERATURE = 0.07
KEPT_SHARE = 0.5


class TransformerTrainer(Trainer):
    """Contrasts the class token, and three stripes, with the batch and a memory of each person."""

    weight_decay, longest_gradient = 0.02, 1.0
    memory: Tensor

    def __init__(self, people: People, recipe: Recipe) -> None:
        super().__init__(people, recipe)
        self.network = Transformer(pretrained=recipe.pretrained).requires_grad_(False)
        self.network.blocks[FROZEN_BLOCKS:].requires_grad_(True)
        self.neck = nn.BatchNorm1d(4 * WIDTH, affine=False)
        self.register_buffer("memory", torch.zeros(len(ORDERS), people.size, 4 * WIDTH))

    def groups(self) -> list[dict[str, Any]]:
        return [
            {
                "params": block.parameters(),
                "peak": PEAK_RATE * RATE_PER_BLOCK ** (DEPTH - 1 - depth),
            }
            for depth, block in enumerate(self.network.blocks)
            if depth >= FROZEN_BLOCKS
        ]

    def loss(self, step: int, rng: np.random.Generator) -> Tensor:
        rows = self.people.draw(PEOPLE_PER_BATCH, CROPS_PER_PERSON, rng)
        order = max(step % (len(ORDERS) + 1) - 1, 0)  # Half of the batches keep their colours.
        height, width = SMALL_SIZE if step < SMALL_SHARE * self.recipe.steps else SIZE
        crops = [augment(self.people.coloured(row, order), rng) for row in rows]
        images = self.tensor([resize(crop, height, width) for crop in crops])
        with half_precision(images.device):
            tokens = self.network(images)[-1]
        tokens = functional.layer_norm(tokens.float(), [WIDTH])
        stripes = pooling(height // PATCH, width // PATCH, 3).to(images.device) @ tokens
        features = self.neck(torch.cat([tokens[:, :1], stripes], 1).flatten(1))

        labels, memory = self.tensor(self.people.labels[rows]).long(), self.memory[order]
        parts = slice(WIDTH), slice(WIDTH, None)
        loss = torch.stack([contrast(features[:, p], labels, memory[:, p]) for p in parts]).mean()
        means = features.detach().view(-1, CROPS_PER_PERSON, 4 * WIDTH).mean(1)
        memory[labels[::CROPS_PER_PERSON]] = (memory[labels[::CROPS_PER_PERSON]] + means) / 2
        return loss

    def averaged(self) -> Transformer:
        """Take the weights part of the way back to the pretrained ones (Wortsman et al., 2022).

        Fine-tuning forgets what other sites need, and this restores much of it.
        """
        if self.recipe.pretrained:
            start = Transformer(pretrained=True).to(self.memory.device)
            for ours, theirs in zip(self.network.parameters(), start.parameters(), strict=True):
                ours.data.lerp_(theirs.data, 1 - KEPT_SHARE)
        return self.network


def contrast(features: Tensor, labels: Tensor, memory: Tensor) -> Tensor:
    """The mean loss of picking each true match from among all the wrong ones.

    A memory's rows are the people in order. One of zeros has not been met yet, and is ignored.
    """
    others = functional.normalize(torch.cat([features, memory]))
    same = labels[:, None] == torch.cat([labels, torch.arange(len(memory)).to(labels)])
    counted = others.any(1) & ~torch.eye(*same.shape).to(same)
    logits = others[: len(features)] @ others.T / TEMPERATURE
    rivals = logits.masked_fill(same | ~counted, -torch.inf).logsumexp(1, keepdim=True)
    true = same & counted
    return ((functional.softplus(rivals - logits) * true).sum(1) / true.sum(1)).mean()
