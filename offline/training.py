"""Train a bundle: every method's metrics, then the fusion, all tuned by cross-validation."""

from functools import partial

import numpy as np

from models.arrays import Ints
from models.bundle import Bundle
from models.bundle_arrays import Learned
from models.fusion import DEFAULT_FUSION
from models.fusion.base import FusionModel
from models.manifest import Accuracy, Manifest
from models.methods import make_method
from models.parallel import parallel_map
from offline.assembly import Trained, assemble
from offline.corpus import Corpus
from offline.foundation import Foundation
from offline.learners import learners
from offline.learners.calibration import coverage, learn_calibration
from offline.learners.fusion import learn_fusion
from offline.learners.inherited import inherit
from offline.learners.problem import Component, Learner, Problem
from offline.learners.selection import match_ranks
from offline.learners.setup import choose_rows, pose_problem
from offline.learners.weights import combine, fit_weights

LEAST_WEIGHT = 0.05  # What a component keeps if its method cannot do without it.


def train_bundle(
    corpus: Corpus, rows: Ints, foundation: Foundation, *, per_camera: bool = True
) -> Trained:
    base = foundation.bundle
    if base and corpus.seen(rows, base.seen["metrics"]).any():
        base = None  # Its metrics have memorised these people, and would be trusted for it.
    chosen = choose_rows(corpus.dataset, rows)
    problem, cameras = pose_problem(corpus, chosen, foundation, per_camera=per_camera)
    learned = _learn_methods(corpus, problem, foundation.describer.methods, base)
    distances = [component.distances for component in learned.values()]
    fusion = learn_fusion(distances, problem.folds, base.fusion if base else None)
    covered = coverage(problem, cameras)
    calibration = learn_calibration(problem, distances, fusion) if covered else None

    known = [corpus.prints[rows], *([base.seen["metrics"]] if base else [])]
    seen = {"network": foundation.network_seen, "metrics": np.unique(np.concatenate(known))}
    inherited = [source for source in foundation.sources if base or source.used_for == "network"]
    draft = Manifest(
        id="",
        cameras=cameras,
        methods={},
        sources=[*inherited, corpus.source(chosen, "metrics and fusion")],
        accuracy=_accuracy(problem, learned, fusion),
        calibration=covered,
        checksums={},
    )
    methods = {
        name: make_method(name, component.metrics, own=name in foundation.describer.embedders)
        for name, component in learned.items()
    }
    parts = Learned(methods, fusion, calibration, seen)
    parameters = {name: component.parameters for name, component in learned.items()}
    return assemble(draft, foundation.describer, parts, parameters)


def _learn_methods(
    corpus: Corpus, problem: Problem, names: list[str], base: Bundle | None
) -> dict[str, Component]:
    """Weigh what each method learns here against what it inherits, which has the first word."""
    tasks: list[tuple[str, Learner, float]] = [
        (name, learner, 0 if base else 4) for name in names for learner in learners(name)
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

    return dict(zip(names, parallel_map(weigh, names), strict=True))


def _accuracy(problem: Problem, learned: dict[str, Component], fusion: FusionModel) -> Accuracy:
    rankers = learned | {DEFAULT_FUSION: combine(list(learned.values()), fusion.weights[-1])}
    ranks = {name: match_ranks(c.distances, problem.folds) for name, c in rankers.items()}
    return Accuracy(
        rank1={name: round(100 * float(np.mean(own == 1)), 1) for name, own in ranks.items()},
        probes=len(ranks[DEFAULT_FUSION]),
        gallery_people=len(np.unique(problem.people[problem.folds[0].rows])),
    )
