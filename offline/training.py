"""Train a bundle: every method's metrics, then the fusion, all tuned by cross-validation."""

from functools import partial

import numpy as np

from models.arrays import Ints
from models.bundle import Bundle
from models.bundle_arrays import Learned
from models.describer import Describer, own_feature
from models.fusion import DEFAULT_FUSION
from models.fusion.base import FusionModel
from models.manifest import Accuracy
from models.methods import make_method
from models.parallel import parallel_map
from models.prior import shipped
from offline.assembly import Trained, assemble, draft_manifest
from offline.corpus import Corpus
from offline.foundation import Foundation
from offline.learners import LEARNERS, PORTABLE, Part, portable_weights, xqda
from offline.learners.linear import inherit
from offline.learners.prior import learn_prior
from offline.learners.problem import Component, Problem
from offline.learners.selection import match_ranks
from offline.learners.setup import choose_rows, pose_problem
from offline.learners.weights import combine, fit_weights, learn_fusion

LEAST_WEIGHT = 0.05  # What a method's first component keeps, so that the method has one.


def train_bundle(
    corpus: Corpus, rows: Ints, foundation: Foundation, *, per_camera: bool = True
) -> Trained:
    base = foundation.bundle
    if base and corpus.seen(rows, base.seen["metrics"]).any():
        base = None  # Its metrics have memorised these people, and would be trusted for it.
    chosen = choose_rows(corpus.dataset, rows)
    problem, cameras = pose_problem(corpus, chosen, foundation, per_camera=per_camera)
    describer, portable = foundation.describer, not per_camera and not base
    parts = {name: _parts(name, describer, base, portable) for name in describer.methods}
    learned = _learn_methods(corpus, problem, parts, weighing=not portable)
    distances = [component.distances for component in learned.values()]
    priors = base.fusion.weights if base else portable_weights(list(parts)) if portable else None
    fusion = learn_fusion(distances, problem.folds, priors, weighing=not portable)

    known = [corpus.prints[rows], *([base.seen["metrics"]] if base else [])]
    seen = {
        "network": foundation.network_seen,
        "metrics": corpus.publishable(np.concatenate(known)),
    }
    inherited = [one for one in foundation.sources if base or one.used_for in ("network", "prior")]
    sources = [*inherited, corpus.source(chosen, "metrics and fusion")]
    draft = draft_manifest(cameras, sources, _accuracy(problem, learned, fusion))
    methods = {
        name: make_method(name, component.metrics, own=name in describer.embedders)
        for name, component in learned.items()
    }
    parameters = {name: component.parameters for name, component in learned.items()}
    prior = foundation.bundle.prior if foundation.bundle else shipped(draft.sources, methods)
    own = None if portable else learn_prior(prior, problem, methods, fusion)
    return assemble(draft, describer, Learned(methods, fusion, seen), parameters, own)


def _learn_methods(
    corpus: Corpus, problem: Problem, parts: dict[str, list[Part]], *, weighing: bool
) -> dict[str, Component]:
    """Fit each method's parts, and add them up. `weighing` moves their weights to suit the site."""
    learners = [learner for own in parts.values() for learner, _ in own]
    done = corpus.in_batches("Metrics", lambda at: learners[at.start](problem), len(learners), 1)
    components = dict(zip(learners, done, strict=True))

    def weigh(own: list[Part]) -> Component:
        fitted = [components[learner] for learner, _ in own]
        weights = np.array([weight for _, weight in own])
        if weighing:
            weights = fit_weights([one.distances for one in fitted], problem.folds, weights)
        return combine(fitted, np.append(max(weights[0], LEAST_WEIGHT), weights[1:]))

    return dict(zip(parts, parallel_map(weigh, parts.values()), strict=True))


def _parts(name: str, describer: Describer, base: Bundle | None, portable: bool) -> list[Part]:
    """What a method learns here and what it inherits, which has the first word."""
    own = name in describer.embedders
    if portable and not own:
        return PORTABLE[name]
    learners = [xqda(own_feature(name))] if own else LEARNERS[name]
    if not base:
        return [(learner, 4.0) for learner in learners]
    inherited = [partial(inherit, metric=metric) for metric in base.methods[name].metrics]
    return [*((learner, 0.0) for learner in learners), *((learner, 1.0) for learner in inherited)]


def _accuracy(problem: Problem, learned: dict[str, Component], fusion: FusionModel) -> Accuracy:
    rankers = learned | {DEFAULT_FUSION: combine(list(learned.values()), fusion.weights[-1])}
    ranks = {name: match_ranks(c.distances, problem.folds) for name, c in rankers.items()}
    return Accuracy(
        rank1={name: round(100 * float(np.mean(own == 1)), 1) for name, own in ranks.items()},
        probes=len(ranks[DEFAULT_FUSION]),
        gallery_people=len(np.unique(problem.people[problem.folds[0].rows])),
    )
