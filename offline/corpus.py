"""A data set's crops as training and evaluation use them: checked, fingerprinted and described."""

import hashlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from rich.progress import Progress

from models.arrays import Bools, Ints
from models.conditions import Condition, condition
from models.crops import Crop
from models.describer import Describer
from models.embedding import Features
from models.manifest import GALLERY, Source
from models.parallel import batches, parallel_map
from offline.datasets import Dataset, check_readable, read_crop

_Result = TypeVar("_Result")


class Corpus:
    """Reads every one of `rows` on creation, so that a bad file is reported before any work."""

    def __init__(self, dataset: Dataset, rows: Ints, progress: Progress) -> None:
        self.dataset, self.progress = dataset, progress
        self.prints = np.zeros(len(dataset.samples), np.int64)
        self.prints[rows] = check_readable([dataset.samples[row] for row in rows])
        self.conditions: dict[int, Condition] = {}
        """Of each row that has been described."""
        self._kept: Features = {}
        self._kept_rows: Ints = np.empty(0, int)

    def seen(self, rows: Ints, prints: Ints) -> Bools:
        """Say which rows show a person who has any crop among the given fingerprints."""
        people = self.dataset.people
        return np.isin(people[rows], people[np.isin(self.prints, prints)])

    def publishable(self, prints: Ints) -> Ints:
        """Those of some fingerprints that a bundle may hold. A gallery's would outlive erasure."""
        return np.setdiff1d(prints, self.prints if self.dataset.name == GALLERY else prints[:0])

    def source(self, rows: Ints, used_for: str) -> Source:
        whole = hashlib.sha256(self.prints.tobytes()).hexdigest()[:16]
        return Source(
            dataset=self.dataset.name,
            used_for=used_for,
            people=len(np.unique(self.dataset.people[rows])),
            crops=len(rows),
            terms=self.dataset.terms,
            record=whole if self.dataset.name == GALLERY else None,
        )

    def crops(self, rows: Ints) -> list[Crop]:
        return [read_crop(self.dataset.samples[row]) for row in rows]

    def keep(self, rows: Ints, describer: Describer) -> None:
        """Hold these sorted rows' features in memory, for splits to share."""
        self._kept, self._kept_rows = self.features(rows, describer), rows

    def describe(self, rows: Ints, describer: Describer) -> Features:
        """Return a few rows' features, on the calling thread."""
        if np.isin(rows, self._kept_rows).all():
            places = np.searchsorted(self._kept_rows, rows)
            return {name: array[places] for name, array in self._kept.items()}
        crops = self.crops(rows)
        self.conditions.update(zip(rows.tolist(), map(condition, crops), strict=True))
        return describer(crops)

    def features(self, rows: Ints, describer: Describer) -> Features:
        """Return any number of rows' features, on every core."""
        first = self.describe(rows[:1], describer)
        out = {k: np.empty((len(rows), *v.shape[1:]), v.dtype) for k, v in first.items()}

        def fill(batch: slice) -> None:
            for name, array in self.describe(rows[batch], describer).items():
                out[name][batch] = array

        self.in_batches("Features", fill, len(rows))
        return out

    def in_batches(
        self, title: str, work: Callable[[slice], _Result], count: int, size: int = 8
    ) -> list[_Result]:
        """Work through so many rows on every core, under a progress bar."""
        task = self.progress.add_task(title, total=count)

        def run(batch: slice) -> _Result:
            result = work(batch)
            self.progress.advance(task, min(size, count - batch.start))
            return result

        results = parallel_map(run, batches(count, size))
        self.progress.remove_task(task)
        return results
