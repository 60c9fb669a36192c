"""Train a bundle: every method's metrics, then the fusion, all tuned by cross-validation."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from models.arrays import Ints
from models.bundle import Bundle
from models.bundle_files import ARRAYS, NETWORK, checksum, pack, unpack, write_files
from models.fusion import DEFAULT_FUSION
from models.fusion.base import FusionModel
from models.manifest import Accuracy, Manifest, MethodEntry, MetricEntry
from models.methods import METHODS
from models.parallel import parallel_map
from offline.corpus import Corpus
from offline.foundation import Foundation
from offline.learners import LEARNERS
from offline.learners.fusion import learn_fusion
from offline.learners.inherited import inherit
from offline.learners.problem import Component, Learner, Problem
from offline.learners.selection import match_ranks
from offline.learners.setup import choose_rows, pose_problem
from offline.learners.weights import combine, fit_weights

LEAST_WEIGHT = 0.05  # What a component keeps if its method cannot do without it.


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    """Exactly as it will be when saved and loaded again."""
    files: dict[str, bytes]

    def save(self, folder: Path) -> None:
        write_files(folder, self.bundle.manifest, self.files)


def train_bundle(
    corpus: Corpus, rows: Ints, foundation: Foundation, *, per_camera: bool = True
) -> Trained:
    base = foundation.bundle
    if base and corpus.seen(rows, base.seen["metrics"]).any():
        base = None  # Its metrics have memorised these people, and would be trusted for it.
    chosen = choose_rows(corpus.dataset, rows)
    problem, cameras = pose_problem(corpus, chosen, foundation, per_camera=per_camera)
    learned = _learn_methods(corpus, problem, base)
    distances = [component.distances for component in learned.values()]
    fusion = learn_fusion(distances, problem.folds, base.fusion if base else None)

    known = [corpus.prints[rows], *([base.seen["metrics"]] if base else [])]
    seen = {"network": foundation.network_seen, "metrics": np.unique(np.concatenate(known))}
    methods = {name: METHODS[name](component.metrics) for name, component in learned.items()}
    files = {ARRAYS: pack(methods, fusion, seen), NETWORK: foundation.network.onnx}
    inherited = [source for source in foundation.sources if base or source.used_for == "network"]
    manifest = Manifest(
        id="",
        cameras=cameras,
        methods={name: _entry(component) for name, component in learned.items()},
        sources=[*inherited, corpus.source(chosen, "metrics and fusion")],
        accuracy=_accuracy(problem, learned, fusion),
        checksums={name: checksum(data) for name, data in files.items()},
    )
    manifest.id = manifest.digest()
    return Trained(Bundle(manifest, foundation.network, *unpack(manifest, files[ARRAYS])), files)


def _learn_methods(corpus: Corpus, problem: Problem, base: Bundle | None) -> dict[str, Component]:
    """Weigh what each method learns here against what it inherits, which has the first word."""
    tasks: list[tuple[str, Learner, float]] = [
        (name, learner, 0 if base else 4) for name in METHODS for learner in LEARNERS[name]
    ]
    if base:
        tasks += [(name, partial(inherit, method=m), 1) for name, m in base.methods.items()]
    bar = corpus.progress.add_task("Metrics", total=len(tasks))

    def run(task: tuple[str, Learner, float]) -> Component:
        component = task[1](problem)
        corpus.progress.advance(bar)
        return component

    components = parallel_map(run, tasks)
    corpus.progress.remove_task(bar)

    def weigh(name: str) -> Component:
        own = [index for index, task in enumerate(tasks) if task[0] == name]
        parts, prior = [components[i] for i in own], np.array([tasks[i][2] for i in own], float)
        weights = fit_weights([part.distances for part in parts], problem.folds, prior)
        needed = [index == 0 or part.required for index, part in enumerate(parts)]
        return combine(parts, np.maximum(weights, LEAST_WEIGHT * np.array(needed)))

    return dict(zip(METHODS, parallel_map(weigh, METHODS), strict=True))


def _entry(component: Component) -> MethodEntry:
    metrics = [MetricEntry.model_validate(m, from_attributes=True) for m in component.metrics]
    return MethodEntry(metrics=metrics, parameters=component.parameters)


def _accuracy(problem: Problem, learned: dict[str, Component], fusion: FusionModel) -> Accuracy:
    rankers = learned | {DEFAULT_FUSION: combine(list(learned.values()), fusion.weights[-1])}
    ranks = {name: match_ranks(c.distances, problem.folds) for name, c in rankers.items()}
    return Accuracy(
        rank1={name: round(100 * float(np.mean(own == 1)), 1) for name, own in ranks.items()},
        probes=len(ranks[DEFAULT_FUSION]),
        gallery_people=len(np.unique(problem.people[problem.folds[0].rows])),
    )
