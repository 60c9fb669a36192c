"""Splits as a JSON file of paths, so that a measurement can be repeated on another copy."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from offline.datasets.dataset import Dataset, Sample
from offline.datasets.splits import Split, check_split
from offline.errors import DatasetError


class _SavedSplit(BaseModel):
    train: list[str]
    probes: list[str]
    gallery: list[str]


class _SavedSplits(BaseModel):
    dataset: str
    splits: list[_SavedSplit] = Field(min_length=1)


def save_splits(path: Path, dataset: Dataset, splits: Sequence[Split]) -> None:
    """Write each split's crops as paths relative to the data set."""
    names = np.array(_names(dataset))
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
    row_of = {name: row for row, name in enumerate(_names(dataset))}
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


def _names(dataset: Dataset) -> list[str]:
    return [_name(sample, dataset.root) for sample in dataset.samples]


def _name(sample: Sample, root: Path) -> str:
    path = os.path.relpath(sample.path, root).replace(os.sep, "/")
    return f"{path}#{','.join(map(str, sample.box))}" if sample.box else path
