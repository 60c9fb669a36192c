"""What a prior is fitted on: labelled people whom the bundle has not learned, or drawn ones."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from rich.progress import Progress

from models.arrays import Floats, Ints, hash_order, turns
from models.bundle import Bundle
from models.crops import Crop, encode, resize
from models.manifest import Source
from offline.corpus import Corpus
from offline.datasets import Dataset, Sample, read_crop
from offline.datasets.benchmarks import DISTRACTOR
from offline.datasets.dataset import Protocol
from offline.datasets.drawn import draw_person
from offline.errors import DatasetError
from offline.evaluation.enrolment import Sightings, read_sightings
from offline.network.augment import augment, cut_part
from offline.sites.passes import Passes

LEAST_PEOPLE = 60
"""Enough for a shop, and for some who are absent from it."""
_FLAWS: list[Callable[[Crop], Crop]] = [
    lambda crop: np.asarray(cv2.transform(crop, np.full((3, 3), 1 / 3)), np.uint8),
    lambda crop: resize(crop, 30, 10),
    lambda crop: np.asarray(cv2.GaussianBlur(crop, (0, 0), len(crop) / 32), np.uint8),
    lambda crop: np.asarray(cv2.GaussianBlur(crop, (0, 0), len(crop) / 64), np.uint8),
    lambda crop: cut_part(crop, 0, 0.5),
]
_DRAWN, _CAMERAS = range(1000, 1160), (100, 101)  # No bundle was fitted to these.


class Teacher(NamedTuple):
    source: Source
    rows: Ints
    """The data set's, that the passes' crops are."""
    passes: Passes
    flawed: Sightings
    """Grey, tiny, blurred, soft and partial copies of some people's crops."""
    bias: tuple[float, float] = (-0.3, 0.3)
    """Each site is `biased` by a share between these. Below zero, it is left as it was taken."""
    alike: tuple[float, float] = (-0.6, 0.3)
    """Likewise for `dressed_alike`."""


def read_teacher(
    dataset: Dataset, bundle: Bundle, progress: Progress, times: Floats | None = None
) -> Teacher:
    """Leave out the people whom the bundle has learned, since it knows them too well."""
    crowd = dataset.protocol is Protocol.FIXED  # Its distractors are many people under one label.
    rows = np.flatnonzero([not (crowd and one.person == DISTRACTOR) for one in dataset.samples])
    corpus = Corpus(dataset, rows, progress)
    rows = rows[~corpus.seen(rows, np.concatenate([*bundle.seen.values()]))]
    read = len(rows) and read_sightings(corpus, bundle, rows, same_site=False, times=times)
    if not read or len((passes := Passes.of(read)).by_person) < LEAST_PEOPLE:
        raise DatasetError(
            f"{dataset.name} needs {LEAST_PEOPLE} people who pass twice, and whom the bundle has "
            "not learned"
        )
    flawed = _flawed(corpus, bundle, rows)
    return Teacher(corpus.source(rows, "prior"), rows, passes, flawed)


def drawn_teacher(bundle: Bundle, progress: Progress) -> Teacher:
    """Each person passes two cameras four times, altered anew for each pass."""
    samples = []
    for person, camera, shot in product(_DRAWN, _CAMERAS, range(8)):
        rng = np.random.default_rng([person, camera, shot // 2])
        file = encode(augment(draw_person(person, camera, shot), rng, cutting=False))
        samples.append(Sample(Path(str(person)), str(person), str(camera), content=file))
    dataset = Dataset("drawn people", samples, "", np.arange(len(samples)))
    # A bundle that knows only drawings may find all photographs much alike, and drawn people's
    # colours are evenly spread, as no real crowd's are.
    return read_teacher(dataset, bundle, progress)._replace(bias=(0, 0.7), alike=(0.1, 0.5))


def _flawed(corpus: Corpus, bundle: Bundle, rows: Ints) -> Sightings:
    dataset, rows = corpus.dataset, rows[np.argsort(hash_order(rows))]
    chosen = rows[turns(dataset.people[rows]) == 0][:LEAST_PEOPLE]
    samples = [
        replace(one, content=encode(flaw(read_crop(one))), box=None)
        for flaw in _FLAWS
        for one in (dataset.samples[row] for row in chosen)
    ]
    every = np.arange(len(samples))
    copies = Corpus(Dataset(dataset.name, samples, "", every), every, corpus.progress)
    return read_sightings(copies, bundle, every, same_site=False)
