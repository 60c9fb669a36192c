"""The training loop. It can be stopped at any moment and picks up where it was."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from models.arrays import Ints
from models.crops import Crop, resize
from models.features.elf16 import elf16
from offline.errors import TrainingError
from offline.network.augment import augment
from offline.network.loss import IdentityLoss
from offline.network.model import INPUT_HEIGHT, INPUT_WIDTH, FusionNetwork

PEOPLE_PER_BATCH, CROPS_PER_PERSON = 12, 4
PEAK_RATE, WEIGHT_DECAY, WARM_UP = 2e-3, 0.05, 0.06
STAGE_STEPS = 7000  # The rate rises and falls once in each stage.
CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Recipe:
    """Everything that must be the same for a checkpoint to be resumed."""

    data: str
    steps: int
    seed: int
    pretrained: bool


def train_network(
    crops: Sequence[Crop],
    people: Ints,
    recipe: Recipe,
    checkpoint: Path,
    *,
    device: str = "cpu",
    on_step: Callable[[int, float], None],
) -> FusionNetwork:
    """Train on crops of people numbered from 0, reporting each step's number and loss."""
    saved = _read(checkpoint, recipe) if checkpoint.exists() else None
    images = [resize(crop, INPUT_HEIGHT, INPUT_WIDTH) for crop in crops]
    rows = [np.flatnonzero(people == person) for person in range(people.max() + 1)]
    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)
    network = FusionNetwork(pretrained=recipe.pretrained and saved is None)
    loss = IdentityLoss(network.widths, len(rows))
    both: Any = torch.nn.ModuleList([network, loss])
    both.to(device, memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(both.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    if saved:
        both.load_state_dict(saved["weights"])
        optimiser.load_state_dict(saved["optimiser"])

    written = time.monotonic()
    for step in range(saved["step"] if saved else 0, recipe.steps):
        rng = np.random.default_rng([recipe.seed, step])  # A resumed run sees the same batches.
        torch.manual_seed(int(rng.integers(2**31)))
        chosen = rng.permutation(_batch(rows, rng))
        batch = np.stack([augment(images[row], rng) for row in chosen])
        # Colours memorise people quickly, so most crops of a batch do without them.
        colours = np.stack([elf16(image) for image in batch[: max(2, len(batch) // 3)]])
        arrays = batch, colours, people[chosen]
        pixels, elf, labels = (torch.from_numpy(array).to(device) for array in arrays)
        optimiser.param_groups[0]["lr"] = _rate(step, recipe.steps)
        optimiser.zero_grad()
        # Style mixing slows early learning, so it waits until the people have been learnt once.
        value = loss(network(pixels, elf, mixed=step >= STAGE_STEPS), labels.long())
        value.backward()
        optimiser.step()
        if step + 1 == recipe.steps or time.monotonic() - written > CHECKPOINT_SECONDS:
            state = {"weights": both.state_dict(), "optimiser": optimiser.state_dict()}
            partial = checkpoint.with_suffix(".partial")
            torch.save({"recipe": vars(recipe), "step": step + 1, **state}, partial)
            partial.replace(checkpoint)
            written = time.monotonic()
        on_step(step + 1, value.item())
    return network.cpu().eval()


def _batch(rows: Sequence[Ints], rng: np.random.Generator) -> Ints:
    """Draw people, the often seen a little more often, and a few crops of each."""
    odds = np.sqrt([len(own) for own in rows])
    count = min(PEOPLE_PER_BATCH, len(rows))
    chosen = rng.choice(len(rows), count, replace=False, p=odds / odds.sum())
    return np.concatenate([np.resize(rng.permutation(rows[p]), CROPS_PER_PERSON) for p in chosen])


def _rate(step: int, steps: int) -> float:
    start = step - step % STAGE_STEPS
    progress = (step - start + 0.5) / min(STAGE_STEPS, steps - start)
    return PEAK_RATE * min(progress / WARM_UP, 0.5 + 0.5 * math.cos(math.pi * progress))


def _read(checkpoint: Path, recipe: Recipe) -> dict[str, Any]:
    saved: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if changed := [key for key, value in vars(recipe).items() if saved["recipe"][key] != value]:
        raise TrainingError(
            f"{checkpoint} is from a run with different {' and '.join(changed)}. "
            "Repeat that run's command to resume it, or choose another --out."
        )
    return saved
