"""Labelled crops to train and test on: reading, checking and splitting them."""

from offline.datasets.checks import check_copies, check_readable, check_trainable
from offline.datasets.dataset import Dataset, Sample, read_crop
from offline.datasets.load import load_dataset
from offline.datasets.splits import Split, load_splits, make_splits, save_splits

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
