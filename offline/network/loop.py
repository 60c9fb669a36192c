"""The training loop. It can be stopped at any moment and picks up where it was."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from models.arrays import Ints
from models.crops import Crop
from offline.errors import TrainingError

CHECKPOINT_SECONDS = 60
ORDERS = ((0, 1, 2), (2, 1, 0), (1, 0, 2))
"""Swapping colour channels dresses the same people in clothes that the data set lacks."""


class People(NamedTuple):
    """Labelled crops, with people numbered from 0."""

    crops: Sequence[Crop]
    labels: Ints
    cameras: Ints

    @property
    def size(self) -> int:
        return int(self.labels.max()) + 1

    def draw(self, people: int, each: int, rng: np.random.Generator) -> Ints:
        """Draw people, the often seen a little more often, and crops from differing cameras."""
        odds, rows = np.sqrt(np.bincount(self.labels)), []
        for person in rng.choice(self.size, min(people, self.size), False, odds / odds.sum()):
            own = rng.permutation(np.flatnonzero(self.labels == person))
            firsts = rng.permutation(np.unique(self.cameras[own], return_index=True)[1])
            rows.append(np.resize(np.concatenate([own[firsts], np.delete(own, firsts)]), each))
        return np.concatenate(rows)

    def coloured(self, row: int, order: int) -> Crop:
        return np.ascontiguousarray(self.crops[row][..., ORDERS[order]])


@dataclass(frozen=True)
class Recipe:
    """Everything that must be the same for a checkpoint to be resumed."""

    data: str
    steps: int
    seed: int
    pretrained: bool


class Trainer(nn.Module, ABC):
    """A network, with whatever else its training keeps. Its state is the checkpoint."""

    weight_decay: float
    longest_gradient = math.inf

    def __init__(self, people: People, recipe: Recipe) -> None:
        super().__init__()
        self.people, self.recipe = people, recipe

    @abstractmethod
    def groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups, each with its `params` and its `peak` learning rate."""

    @abstractmethod
    def loss(self, step: int, rng: np.random.Generator) -> Tensor: ...

    def rate(self, step: int) -> float:
        """The share of the peak rate."""
        return rise_and_fall((step + 0.5) / self.recipe.steps)

    def tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(np.asarray(array)).to(next(self.parameters()).device)


def rise_and_fall(progress: float) -> float:
    return min(progress / 0.04, 0.5 + 0.5 * math.cos(math.pi * progress))


def half_precision(device: torch.device) -> torch.autocast:
    """Compute in bfloat16, about three times as fast, where the hardware has it."""
    native = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def train(
    trainer: Trainer, checkpoint: Path, device: str, on_step: Callable[[int, float], None]
) -> None:
    """Train to the recipe's last step, reporting each step's number and loss."""
    recipe, start = trainer.recipe, 0
    torch.set_flush_denormal(True)
    trainer.to(device).train()
    optimiser = torch.optim.AdamW(trainer.groups(), weight_decay=trainer.weight_decay, fused=True)
    if checkpoint.exists():
        saved = _read(checkpoint, recipe)
        trainer.load_state_dict(saved["weights"])
        optimiser.load_state_dict(saved["optimiser"])
        start = saved["step"]

    written = time.monotonic()
    for step in range(start, recipe.steps):
        rng = np.random.default_rng([recipe.seed, step])  # A resumed run sees the same batches.
        torch.manual_seed(int(rng.integers(2**31)))
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * trainer.rate(step)
        optimiser.zero_grad()
        loss = trainer.loss(step, rng)
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(trainer.parameters(), trainer.longest_gradient)
        optimiser.step()
        if step + 1 == recipe.steps or time.monotonic() - written > CHECKPOINT_SECONDS:
            state = {"weights": trainer.state_dict(), "optimiser": optimiser.state_dict()}
            partial = checkpoint.with_suffix(".partial")
            torch.save({"recipe": vars(recipe), "step": step + 1, **state}, partial)
            partial.replace(checkpoint)
            written = time.monotonic()
        on_step(step + 1, loss.item())
    trainer.eval()


def _read(checkpoint: Path, recipe: Recipe) -> dict[str, Any]:
    saved: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if changed := [key for key, value in vars(recipe).items() if saved["recipe"][key] != value]:
        raise TrainingError(
            f"{checkpoint} is from a run with different {' and '.join(changed)}. "
            "Repeat that run's command to resume it, or choose another --out."
        )
    return saved
