"""Each data set's protocol: who is trained on, and what is searched for among what."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Ints
from offline.datasets.benchmarks import GALLERY_FOLDER, PROBE_FOLDER, rows_in
from offline.datasets.dataset import Dataset, Protocol
from offline.errors import DatasetError


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of a data set. Nobody in `train` is among the probes or in the gallery.

    Attributes:
        same_camera_matches: If false, each probe is ranked without the gallery rows that have
            both its person and its camera.
    """

    train: Ints
    probes: Ints
    gallery: Ints
    same_camera_matches: bool


def make_splits(dataset: Dataset, count: int = 10, seed: int = 0) -> list[Split]:
    """Draw splits by the data set's protocol. A set with a fixed split gives that one alone.

    Split `i` depends on `seed` and `i` only, so a short run is the start of a longer one.
    """
    if dataset.protocol is Protocol.FIXED:
        probes, gallery = (
            rows_in(part, dataset.samples) for part in (PROBE_FOLDER, GALLERY_FOLDER)
        )
        splits = [Split(dataset.training, probes, gallery, dataset.single_camera)]
    else:
        splits = [_draw(dataset, np.random.default_rng([seed, i])) for i in range(count)]
    for number, split in enumerate(splits, 1):
        check_split(dataset, split, f"split {number} of {dataset.name}")
    return splits


def check_split(dataset: Dataset, split: Split, title: str) -> None:
    """Raise if a split leaves nothing to measure, or would flatter the measurement."""
    if not len(split.probes):
        raise DatasetError(f"{title} has no probes")
    if not len(split.gallery):
        raise DatasetError(f"{title} has an empty gallery: no tested person has a second crop")
    tested = np.concatenate([split.probes, split.gallery])
    leaked = tested[np.isin(dataset.people[tested], dataset.people[split.train])]
    if len(leaked):
        person = dataset.samples[leaked[0]].person
        raise DatasetError(f"{title} both trains and tests on person {person}")
    uses = np.bincount(np.concatenate([split.train, tested]))
    if uses.max() > 1:
        raise DatasetError(f"{title} uses {dataset.samples[uses.argmax()].path} more than once")


def _draw(dataset: Dataset, rng: np.random.Generator) -> Split:
    count = len(np.unique(dataset.people))
    trained = np.isin(dataset.people, rng.permutation(count)[: count // 2])
    tested = rng.permutation(np.flatnonzero(~trained))
    cameras = dataset.cameras[tested]
    if dataset.protocol is Protocol.TWO_VIEWS:
        probes, gallery = (_first_of_each(dataset, tested[cameras == view]) for view in (0, 1))
    else:
        probes = _first_of_each(dataset, tested[np.argsort(cameras, kind="stable")])
        gallery = np.setdiff1d(tested, probes)
    return Split(np.flatnonzero(trained), probes, gallery, dataset.single_camera)


def _first_of_each(dataset: Dataset, rows: Ints) -> Ints:
    """Keep each person's first row, and return those in the data set's order."""
    return np.sort(rows[np.unique(dataset.people[rows], return_index=True)[1]])
