"""Each data set's protocol: who is trained on, and what is searched for among what.

Splits are saved as a JSON file of paths, so that a measurement can be repeated on another copy.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from models.arrays import Ints
from offline.datasets.benchmarks import GALLERY_FOLDER, PROBE_FOLDER, rows_in
from offline.datasets.dataset import Dataset, Protocol, Sample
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


class _SavedSplit(BaseModel):
    train: list[str]
    probes: list[str]
    gallery: list[str]


class _SavedSplits(BaseModel):
    dataset: str
    splits: list[_SavedSplit] = Field(min_length=1)


def save_splits(path: Path, dataset: Dataset, splits: Sequence[Split]) -> None:
    """Write each split's crops as paths relative to the data set."""
    names = np.array(crop_ids(dataset))
    saved = [
        _SavedSplit(
            train=names[split.train].tolist(),
            probes=names[split.probes].tolist(),
            gallery=names[split.gallery].tolist(),
        )
        for split in splits
    ]
    text = _SavedSplits(dataset=dataset.name, splits=saved).model_dump_json(indent=1)
    try:
        path.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise DatasetError(f"cannot write {path}: {error.strerror}") from error


def load_splits(path: Path, dataset: Dataset) -> list[Split]:
    """Read saved splits, refusing any that do not fit the data set or test on training people."""
    saved = _parse(path)
    row_of = {name: row for row, name in enumerate(crop_ids(dataset))}
    splits = []
    for number, entry in enumerate(saved.splits, 1):
        title = f"split {number} in {path}"
        try:
            train, probes, gallery = (
                np.array([row_of[name] for name in names], np.intp)
                for names in (entry.train, entry.probes, entry.gallery)
            )
        except KeyError as missing:
            raise DatasetError(
                f"{title}, made for {saved.dataset}, lists {missing}, which {dataset.name} lacks"
            ) from None
        splits.append(Split(train, probes, gallery, dataset.single_camera))
        check_split(dataset, splits[-1], title)
    return splits


def _parse(path: Path) -> _SavedSplits:
    try:
        return _SavedSplits.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DatasetError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise DatasetError(f"{path} is not a file of splits: it is not UTF-8 text") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the top level"
        raise DatasetError(f"{path} is not a file of splits: {fault['msg']}, at {place}") from None


def crop_ids(dataset: Dataset) -> list[str]:
    """Each row's path from the data set's root, followed by its box if it has one."""
    return [_name(sample, dataset.root) for sample in dataset.samples]


def _name(sample: Sample, root: Path) -> str:
    path = os.path.relpath(sample.path, root).replace(os.sep, "/")
    return f"{path}#{','.join(map(str, sample.box))}" if sample.box else path
