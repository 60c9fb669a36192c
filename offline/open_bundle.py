"""A bundle from unlabelled crops, and from a network that has seen no re-identification data.

Its learners are the usual ones. Their pairs are each crop and an altered copy of it, and then also
the crops in two cameras that a first fit finds to be each other's nearest.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from models.arrays import Ints
from models.bundle_arrays import Learned
from models.crops import Crop, encode, resize
from models.describer import Describer
from models.embedding import Features
from models.manifest import Accuracy
from models.methods import make_method
from models.metric import SHARED
from models.parallel import parallel_map
from models.prior import shipped
from offline.assembly import Trained, assemble, draft_manifest
from offline.corpus import Corpus
from offline.datasets import Dataset, Sample
from offline.datasets.drawn import draw_person
from offline.evaluation.enrolment import distances_among
from offline.foundation import Foundation
from offline.learners import Part
from offline.learners.cvpdl import learn_patch_level
from offline.learners.linear import learn_axes
from offline.learners.prior import PRIOR_CROPS, learn_prior
from offline.learners.problem import NEVER, Learner, Problem
from offline.learners.rskiss import learn_ensemble
from offline.learners.weights import combine, learn_fusion
from offline.network.augment import augment
from offline.unlabelled import fuse, mutual_pairs, unlabelled

RIDGE, AXES = 0.5, 768
DRAWN_NAME, DRAWN, DRAWN_CAMERAS = "drawn people", 300, 12
_HELD_OUT = 6  # One in so many gives the fusions their scales and reference curves.


def _axes(feature: str, dimensions: int) -> Learner:
    return partial(learn_axes, feature=feature, dimensions=dimensions, ridge=RIDGE, axes=AXES)


PARTS: dict[str, list[Part]] = {
    "lomo": [(_axes("lomo", 256), 2.5)],
    "cvpdl": [(_axes("bands", 192), 2.0), (learn_patch_level, 3.0)],
    "rskiss": [(learn_ensemble, 0.2)],
    "vit": [(_axes("stripes", 384), 6.0)],
}
_MATCHING = ("lomo", "vit")


def drawn_site() -> Dataset:
    """Drawn people, for when a site has no crops yet."""
    samples = []
    for person in range(DRAWN):
        for camera in (person % DRAWN_CAMERAS, (person + 1) % DRAWN_CAMERAS):
            file = encode(draw_person(person, camera))
            samples.append(Sample(Path(str(person)), "", str(camera), content=file))
    return replace(unlabelled(DRAWN_NAME, samples), terms="Drawn by Resight's own code.")


def fit_open_bundle(corpus: Corpus, rows: Ints, foundation: Foundation) -> Trained:
    """Fit every method that the foundation can describe. The rows' people are never read."""
    describer, cameras = foundation.describer, corpus.dataset.cameras[rows]
    originals, copies = corpus.features(rows, describer), _describe_copies(corpus, rows, describer)
    features = {name: np.concatenate([originals.pop(name), copies.pop(name)]) for name in [*copies]}
    some = np.arange(0, len(rows), 1 + len(rows) // PRIOR_CROPS)
    as_taken, shared = {name: array[some] for name, array in features.items()}, 0 * some + SHARED
    _remove_cameras(features, np.tile(cameras, 2))
    source = corpus.source(rows, "metrics and fusion").model_copy(update={"people": 0})
    unmeasured = Accuracy(rank1={}, probes=0, gallery_people=0)
    draft = draft_manifest([], [*foundation.sources, source], unmeasured)
    seen = {"network": foundation.network_seen, "metrics": corpus.publishable(corpus.prints[rows])}

    def fit(names: list[str], groups: Ints) -> Trained:
        people, nowhere = np.tile(groups, 2), np.full(2 * len(rows), SHARED)
        problem = Problem(
            features, people, nowhere, nowhere, np.where(people % _HELD_OUT, NEVER, 0)
        )
        learners = [learner for name in names for learner, _ in PARTS[name]]
        fitted = iter(parallel_map(lambda learner: learner(problem), learners))
        components = [
            combine([next(fitted) for _ in PARTS[name]], np.array([w for _, w in PARTS[name]]))
            for name in names
        ]
        fusion = learn_fusion(
            [c.distances for c in components], problem.folds, None, weighing=False
        )
        methods = {n: make_method(n, c.metrics) for n, c in zip(names, components, strict=True)}
        prior = shipped(draft.sources, methods)
        if corpus.dataset.name != DRAWN_NAME:  # Drawn people say nothing of a real site's means.
            raw = Problem(as_taken, groups[some], cameras[some], shared, 0 * some + NEVER)
            prior = learn_prior(prior, raw, methods, fusion)
        return assemble(draft, describer, Learned(methods, fusion, seen), {}, prior)

    groups, task = np.arange(len(rows)), corpus.progress.add_task("Metrics", total=2)
    first = fit([name for name in describer.methods if name in _MATCHING], groups).bundle
    corpus.progress.advance(task)
    own = {name: array[: len(rows)] for name, array in features.items()}
    stored = first.embed_features(own, np.full(len(rows), SHARED))
    fused = fuse(first.fusion, distances_among(corpus, first, rows, stored).values())
    pairs = mutual_pairs(fused, cameras[:, None] != cameras)
    groups[pairs[0]] = np.minimum(*pairs)
    trained = fit(describer.methods, np.unique_inverse(groups)[1])
    corpus.progress.remove_task(task)
    return trained


def _describe_copies(corpus: Corpus, rows: Ints, describer: Describer) -> Features:
    def describe(batch: slice) -> Features:
        rng = np.random.default_rng(batch.start)
        crops = corpus.crops(rows[batch])
        others = corpus.crops(rng.choice(rows, len(crops)))
        return describer([_copy(*pair, rng) for pair in zip(crops, others, strict=True)])

    parts = corpus.in_batches("Copies", describe, len(rows))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _copy(crop: Crop, other: Crop, rng: np.random.Generator) -> Crop:
    """The crop as another camera might have seen it, with another crop's scenery at its sides."""
    height, width = crop.shape[:2]
    scenery = np.clip(4 * np.abs(np.linspace(-1, 1, width)) - 2, 0, 1)[:, None]
    blended = (1 - scenery) * crop + scenery * resize(other, height, width)
    return augment(blended.astype(np.uint8), rng, cutting=False)


def _remove_cameras(features: Features, cameras: Ints) -> None:
    """Give every camera the same mean, so that no axis is spent on what adaptation takes out."""
    for array in features.values():
        if array.dtype.kind == "f":
            mean = array.mean(0)
            for camera in np.unique(cameras):
                array[cameras == camera] += mean - array[cameras == camera].mean(0)
