"""Which crops a training run learns from, and which it holds out in turn."""

from dataclasses import replace

import numpy as np

from models.arrays import Ints, turns
from models.metric import SHARED
from offline.corpus import Corpus
from offline.datasets import Dataset
from offline.datasets.checks import MIN_PEOPLE
from offline.errors import DatasetError
from offline.foundation import Foundation
from offline.learners.problem import NEVER, Problem

MAX_CROPS = 2400  # Learning costs the cube of this.
FOLDS = 4


def choose_rows(dataset: Dataset, rows: Ints) -> Ints:
    """Keep at most MAX_CROPS, spread evenly over people and over each person's cameras."""
    if len(rows) <= MAX_CROPS:
        return rows
    rng = np.random.default_rng(0)
    rows = rng.permutation(rows)
    people = dataset.people[rows]
    by_camera = np.argsort(turns(people * len(dataset.camera_names) + dataset.cameras[rows]))
    rows, people = rows[by_camera], people[by_camera]
    order = rng.permutation(people.max() + 1)[people]
    return np.sort(rows[np.lexsort((order, turns(people) // 2))[:MAX_CROPS]])  # Whole pairs.


def pose_problem(
    corpus: Corpus, rows: Ints, foundation: Foundation, *, per_camera: bool
) -> tuple[Problem, list[str]]:
    """Return the problem, and the names of the cameras that get parameters of their own."""
    dataset = corpus.dataset
    people = dataset.people[rows]
    present, cameras = np.unique(dataset.cameras[rows], return_inverse=True)
    per_camera = per_camera and len(present) > 1
    views = cameras if per_camera else np.full(len(rows), SHARED)
    problem = Problem({}, people, cameras, views, np.full(len(rows), NEVER))
    paired = problem.relations(np.arange(len(rows)))[0].any(1)
    fresh = np.unique(people[paired & ~corpus.seen(rows, foundation.network_seen)])
    if len(fresh) < MIN_PEOPLE:
        raise DatasetError(
            f"only {len(fresh)} people with pairs in {dataset.name} are new to the network; "
            f"cross-validation needs {MIN_PEOPLE} that it was not trained on"
        )
    folds = np.full(people.max() + 1, NEVER)
    folds[fresh] = np.random.default_rng(0).permutation(len(fresh)) % min(FOLDS, len(fresh) // 2)
    features = corpus.features(rows, foundation.describer)
    names = [dataset.camera_names[camera] for camera in present] if per_camera else []
    return replace(problem, features=features, fold_numbers=folds[people]), names
