"""Labelled crops to train and test on: reading, checking and splitting them."""

from pathlib import Path

import numpy as np

from offline.datasets.benchmarks import read_benchmark
from offline.datasets.checks import check_copies, check_readable, check_trainable
from offline.datasets.dataset import Dataset, Sample, read_crop
from offline.datasets.folders import read_folders, visible_files
from offline.datasets.manifest import read_samples
from offline.datasets.splits import Split, load_splits, make_splits, save_splits
from offline.errors import DatasetError

__all__ = [
    "Dataset",
    "Sample",
    "Split",
    "check_copies",
    "check_readable",
    "check_trainable",
    "load_dataset",
    "load_splits",
    "make_splits",
    "read_crop",
    "save_splits",
]


def load_dataset(path: Path) -> Dataset:
    """Read a benchmark's folder, `person/camera/` folders or a CSV manifest. No image is opened."""
    try:
        path = path.resolve(strict=True)
        if not path.is_dir():
            return _own(path.stem, path.parent, read_samples(path))
        files = visible_files(path)
    except OSError as error:
        raise DatasetError(f"cannot read {error.filename}: {error.strerror}") from error
    return read_benchmark(path, files) or _own(path.name, path, read_folders(path, files))


def _own(name: str, root: Path, samples: list[Sample]) -> Dataset:
    return Dataset(name, samples, terms="", training=np.arange(len(samples)), root=root)
