"""From a data set to a folder that `resight train --network` can use."""

from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress

from models.bundle_files import NETWORK, checksum
from offline.corpus import Corpus
from offline.datasets import Dataset, check_trainable, read_crop
from offline.datasets.checks import MIN_PEOPLE
from offline.errors import DatasetError, TrainingError
from offline.foundation import RECORD, NetworkRecord
from offline.network.export import export
from offline.network.train import Recipe, train_network

HELD_OUT = 2 / 15  # Of the people: 100 of Market-1501's 751. Fusions are fitted on them later.


def build_network(
    dataset: Dataset,
    out: Path,
    progress: Progress,
    *,
    steps: int,
    seed: int,
    device: str | None,
    pretrained: bool,
) -> None:
    rows = dataset.training
    check_trainable(dataset, rows)
    people = np.unique(dataset.people[rows])
    if len(people) < 2 * MIN_PEOPLE:
        raise DatasetError(f"a network needs {2 * MIN_PEOPLE} people or more, not {len(people)}")
    if device == "cuda" and not torch.cuda.is_available():
        raise TrainingError("torch finds no CUDA device; use --device cpu")
    corpus = Corpus(dataset, rows, progress)
    count = max(MIN_PEOPLE, round(HELD_OUT * len(people)))
    held = people[np.random.default_rng(seed).permutation(len(people))[:count]]
    rows = rows[~np.isin(dataset.people[rows], held)]
    labels = np.unique(dataset.people[rows], return_inverse=True)[1]
    data = checksum(corpus.prints[rows].tobytes() + labels.tobytes())
    out.mkdir(parents=True, exist_ok=True)
    task = progress.add_task("Training", total=steps)
    network = train_network(
        [read_crop(dataset.samples[row]) for row in rows],
        labels,
        Recipe(data, steps, seed, pretrained),
        out / "checkpoint.pt",
        device=device or ("cuda" if torch.cuda.is_available() else "cpu"),
        on_step=lambda step, loss: progress.update(
            task, completed=step, description=f"Training, loss {loss:.2f}"
        ),
    )
    onnx = export(network)
    record = NetworkRecord(
        source=corpus.source(rows, "network"),
        checksum=checksum(onnx),
        fingerprints=corpus.prints[rows].tolist(),
    )
    (out / NETWORK).write_bytes(onnx)
    (out / RECORD).write_text(record.model_dump_json(), encoding="utf-8")
