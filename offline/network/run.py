"""From a data set to a folder that `resight train --network` can use."""

import math
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from rich.progress import Progress

from models.bundle_files import checksum
from models.describer import Describer
from models.features import elf16
from models.features.framing import NETWORK as FRAMING
from models.features.framing import SHIFTS
from models.methods.ffn import FILE as FFN
from models.methods.vit import FILE as VIT
from offline.corpus import Corpus
from offline.datasets import Dataset, check_trainable
from offline.datasets.checks import MIN_PEOPLE
from offline.errors import DatasetError, TrainingError
from offline.foundation import RECORD, NetworkRecord
from offline.network import ffn, framing, train_ffn, train_transformer, transformer
from offline.network.export import export, export_int8
from offline.network.loop import People, Recipe, Trainer, train

HELD_OUT = 2 / 15  # Of the people: 100 of Market-1501's 751. Fusions are fitted on them later.

_Trainer = TypeVar("_Trainer", bound=Trainer)


def build_networks(
    dataset: Dataset,
    out: Path,
    progress: Progress,
    *,
    steps: int | None,
    seed: int,
    device: str | None,
    pretrained: bool,
    light: bool,
) -> None:
    """Train each network in turn. `steps` are ffn's, and the others' are in proportion."""
    rows = dataset.training
    check_trainable(dataset, rows)
    everyone = np.unique(dataset.people[rows])
    if len(everyone) < 2 * MIN_PEOPLE:
        raise DatasetError(f"a network needs {2 * MIN_PEOPLE} people or more, not {len(everyone)}")
    if device == "cuda" and not torch.cuda.is_available():
        raise TrainingError("torch finds no CUDA device; use --device cpu")
    corpus = Corpus(dataset, rows, progress)
    count = max(MIN_PEOPLE, round(HELD_OUT * len(everyone)))
    held = everyone[np.random.default_rng(seed).permutation(len(everyone))[:count]]
    rows = rows[~np.isin(dataset.people[rows], held)]
    labels = np.unique(dataset.people[rows], return_inverse=True)[1]
    people = People(corpus.crops(rows), labels, dataset.cameras[rows])
    data = checksum(corpus.prints[rows].tobytes() + labels.tobytes() + bytes([light]))
    share = steps / train_ffn.STEPS if steps else 1
    out.mkdir(parents=True, exist_ok=True)

    def run(name: str, usual_steps: int, make: "partial[_Trainer] | type[_Trainer]") -> _Trainer:
        recipe = Recipe(data, math.ceil(round(share * usual_steps, 6)), seed, pretrained)
        task = progress.add_task(name, total=recipe.steps)
        torch.manual_seed(seed)
        train(
            trainer := make(people, recipe),
            out / f"{name}.pt",
            device or ("cuda" if torch.cuda.is_available() else "cpu"),
            lambda step, loss: progress.update(
                task, completed=step, description=f"{name}, loss {loss:.2f}"
            ),
        )
        return trainer

    large: Any = None
    if not light:
        large = run("vit", train_transformer.STEPS, train_transformer.TransformerTrainer).averaged()
    teacher = large and train_ffn.Teacher(large, people)
    small = run("ffn", train_ffn.STEPS, partial(train_ffn.FusionTrainer, teacher=teacher)).network
    files = {
        FFN: export(ffn.Served(small), ffn.SIZE, elf=torch.zeros(2, elf16.SIZE)),
        FRAMING: export(run("framing", framing.STEPS, framing.FramingTrainer), framing.SIZE),
    }
    if large:
        files[VIT] = export_int8(transformer.Stripes(large), transformer.SIZE)
    files[SHIFTS] = framing.learn_shifts(Describer.open(files), people)
    checksums = {name: checksum(content) for name, content in files.items()}
    record = NetworkRecord(
        source=corpus.source(rows, "network"),
        checksum=checksums.pop(FFN),
        others=checksums,
        fingerprints=corpus.prints[rows].tolist(),
    )
    for name, content in (files | {RECORD: record.model_dump_json().encode()}).items():
        (out / name).write_bytes(content)
