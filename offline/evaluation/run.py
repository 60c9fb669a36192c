"""Test a bundle, or train and test on each split, and gather the scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from rich.progress import Progress

from models.arrays import Floats, Ints
from models.bundle import Bundle
from models.errors import ChoiceError
from models.fusion import DEFAULT_FUSION
from offline.corpus import Corpus
from offline.datasets import Dataset, Split, check_copies, check_trainable
from offline.datasets.benchmarks import DISTRACTOR
from offline.datasets.dataset import Protocol
from offline.errors import DatasetError
from offline.evaluation.enrolment import (
    Adapting,
    Sightings,
    all_distances,
    enrol_split,
    read_sightings,
)
from offline.evaluation.following import Following, measure_following
from offline.evaluation.metrics import Scores, score
from offline.evaluation.own_work import Outside, Rule, join_methods, save_distances, split_file
from offline.evaluation.results import Evaluation, Search, compare
from offline.evaluation.searches import Searched, search_split, truth
from offline.evaluation.site import OpenSet, Trial, judge_each, learn, measure_times, staying
from offline.foundation import Foundation
from offline.training import train_bundle

MAX_CACHED = 4000  # A crop's features take half a megabyte.
STRIPS = 5


def narrow(subject: Bundle | Foundation, names: Sequence[str]) -> Bundle | Foundation:
    """Keep some of the methods, so that the others are neither described nor trained."""
    known = list(subject.methods) if isinstance(subject, Bundle) else subject.describer.methods
    if unknown := [name for name in names if name not in known]:
        raise ChoiceError(f"there is no method {unknown[0]!r}; choose from {', '.join(known)}")
    kept = [name for name in known if name in names or not names]
    describer = replace(subject.describer, only=kept)

    def cut(bundle: Bundle) -> Bundle:
        methods = {name: bundle.methods[name] for name in kept}
        fusion = bundle.fusion.only(bundle.positions(kept))
        return replace(bundle, describer=describer, methods=methods, fusion=fusion)

    if isinstance(subject, Bundle):
        return cut(subject)
    return replace(subject, describer=describer, bundle=subject.bundle and cut(subject.bundle))


def evaluate(
    dataset: Dataset,
    splits: Sequence[Split],
    subject: Bundle | Foundation,
    progress: Progress,
    *,
    seed: int,
    subsets: bool = False,
    adapting: Adapting = "on",
    times: Floats | None = None,
    rules: Mapping[str, Rule | None] | None = None,
    outside: Sequence[Outside] = (),
    saving: Path | None = None,
) -> Evaluation:
    """Test a bundle as it is, or train on a foundation for each split.

    Args:
        times: Each sample's Unix seconds, or NaN.
        rules: The fusions to rank by, from `choose_rules`.
        outside: Further methods. Verdicts and times know nothing of them, so are not measured.
        saving: The folder for each split's distances.
    """
    for (number, split), method in product(enumerate(splits, 1), outside):
        method.read(dataset, split, number)  # So that a fault is reported before any work.
    tested = np.unique(np.concatenate([rows for s in splits for rows in (s.probes, s.gallery)]))
    used = tested
    if isinstance(subject, Foundation):
        for split in splits:
            check_trainable(dataset, split.train)
        used = np.union1d(tested, np.concatenate([split.train for split in splits]))
        inherited = subject.bundle.seen.values() if subject.bundle else [subject.network_seen]
        trained_on, same_site = "each split's training people", True
    else:
        inherited = subject.seen.values()
        trained_on = subject.manifest.sources[-1].dataset
        same_site = not dataset.terms or trained_on == dataset.name  # Benchmarks share names.
    corpus = Corpus(dataset, np.arange(len(dataset.samples)), progress)
    for split in splits:
        check_copies(dataset, split, corpus.prints)
    if leaked := set(dataset.people[tested[corpus.seen(tested, np.concatenate([*inherited]))]]):
        raise DatasetError(
            f"the bundle or its network was trained on {len(leaked):,} of the people to be tested "
            f"in {dataset.name}, so the figures would flatter it; test it on other people"
        )
    if isinstance(subject, Bundle):
        everything = read_sightings(corpus, subject, tested, same_site=same_site, times=times)
    elif len(splits) > 1 and len(used) <= MAX_CACHED:
        corpus.keep(used, subject.describer)

    scores: dict[tuple[str, str], list[Scores]] = defaultdict(list)
    timed: dict[str, list[Scores]] = defaultdict(list)
    trials: list[Trial] = []
    hits: dict[str, Ints] = defaultdict(lambda: np.zeros(dataset.people.max() + 1, int))
    says, following = np.zeros(len(outside)), None
    for number, split in enumerate(progress.track(splits, description="Splits"), 1):
        rows = np.concatenate([split.gallery, split.probes])
        if isinstance(subject, Foundation):
            bundle = train_bundle(corpus, split.train, subject).bundle
            sightings = read_sightings(corpus, bundle, rows, same_site=True, times=times)
        else:
            bundle, sightings = subject, everything[np.searchsorted(tested, rows)]
        enrolled = enrol_split(bundle, sightings, split, adapting)
        same, eligible = truth(dataset, split)
        distances = all_distances(*enrolled.sides) if outside or saving else {}
        if outside:
            given = {one.name: one.read(dataset, split, number) for one in outside}
            bundle = join_methods(bundle, distances, given, sightings, split, adapting)
            says += bundle.fusion.says[-len(outside) :]
        if saving:
            save_distances(split_file(saving, number), dataset, split, distances, eligible)
        searches = search_split(
            corpus, bundle, split, enrolled, rules=rules, distances=distances, subsets=subsets
        )
        every = "+".join(bundle.methods)
        for methods, rule in searches[0].outcomes:
            outcomes = [search.outcomes[methods, rule] for search in searches]
            scores[methods, rule].append(score(outcomes))
            if methods == every or not rule:
                right = [one is not None and one.first == 1 for one in outcomes]
                np.add.at(hits[rule or methods], dataset.people[split.probes], right)
        if outside or not enrolled.held:
            continue
        scorer = learn(bundle, enrolled.raw[np.arange(enrolled.held)])
        left = staying(dataset.people[split.gallery], dataset.people[split.probes])
        trials += judge_each(scorer, enrolled, same, eligible & left)
        if len(enrolled.tracks.by_time):
            for heading, found in measure_times(scorer, enrolled, same, eligible).items():
                timed[heading].append(found)
            following = following or _follow(dataset, bundle, sightings)

    fused: dict[str, dict[str, list[Scores]]] = defaultdict(dict)
    for (methods, rule), each in scores.items():
        if rule:
            fused[methods][rule] = each
    matched = sum(one.probes - one.unmatched for one in scores[every, DEFAULT_FUSION])
    strips = _strips(dataset, split, searches, every)
    return Evaluation(
        dataset=dataset.name,
        trained_on=trained_on,
        seed=seed,
        adapting=adapting,
        default_fusion=DEFAULT_FUSION,
        methods={name: scores[name, ""] for name in bundle.methods},
        fusions=fused.pop(every),
        combinations=fused,
        differences=compare(hits, matched),
        outside={one.name: 100 * say / len(splits) for one, say in zip(outside, says, strict=True)},
        open_set=OpenSet.of(trials),
        timed=timed,
        following=following,
        best=strips[:STRIPS],
        worst=strips[: -STRIPS - 1 : -1],
    )


def _follow(dataset: Dataset, bundle: Bundle, sightings: Sightings) -> Following | None:
    """Market-1501's distractors are many people under one label, so they make no tracks."""
    known = np.isfinite(sightings.times)
    if dataset.protocol is Protocol.FIXED:
        nobody = dataset.people[[sample.person == DISTRACTOR for sample in dataset.samples]]
        known &= ~np.isin(sightings.people, nobody)
    if not known.any():
        return None
    return measure_following(bundle, sightings[np.flatnonzero(known)])


def _strips(dataset: Dataset, split: Split, searches: list[Searched], every: str) -> list[Search]:
    """The default fusion's searches that have a true match, best first."""
    strips = []
    for row, search in zip(split.probes, searches, strict=True):
        if found := search.outcomes[every, DEFAULT_FUSION]:
            probe, nearest = dataset.samples[row], [dataset.samples[r] for r in search.nearest]
            matches = [(sample, sample.person == probe.person) for sample in nearest]
            strips.append(Search(probe, matches, found.first))
    return sorted(strips, key=lambda strip: strip.first)
