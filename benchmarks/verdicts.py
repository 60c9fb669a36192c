"""False matches as the gallery grows and the methods change: verdicts Market-1501

The starter's network has seen Market-1501's training people, so the site is made of its test
people: half to train and calibrate on, and half to search among, with a few crops each.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from models.embedding import take
from models.verdicts import DEFAULT_RATE, most_people
from offline.corpus import Corpus
from offline.datasets import Split, load_dataset, make_splits
from offline.evaluation.enrolment import enrol_split
from offline.evaluation.open_set import OpenSet
from offline.evaluation.searches import Searcher
from offline.foundation import load_foundation
from offline.progress import progress_bars
from offline.training import train_bundle

GALLERY_CROPS, SEARCHED_PEOPLE = 2400, (40, 120, 375)


def main(path: Path) -> None:
    dataset = load_dataset(path)
    (whole,) = make_splits(dataset)
    rng, people = np.random.default_rng(0), dataset.people
    trained, tested = np.array_split(rng.permutation(np.unique(people[whole.probes])), 2)
    train = whole.probes[np.isin(people[whole.probes], trained)]
    probes = whole.probes[np.isin(people[whole.probes], tested)]
    gallery = whole.gallery[np.isin(people[whole.gallery], tested)]
    split = Split(train, probes, np.sort(rng.permutation(gallery)[:GALLERY_CROPS]), False)
    corpus = Corpus(dataset, np.concatenate([train, probes, split.gallery]), progress_bars())
    bundle = train_bundle(corpus, train, load_foundation(None)).bundle
    print(f"Validated for {most_people(bundle.manifest, DEFAULT_RATE)} people")
    asking, held = enrol_split(corpus, bundle, split, same_site=True, adapting="on")
    matrices = bundle.distances(asking.corrected, held.corrected)

    for count in SEARCHED_PEOPLE:  # Half of them are then taken out, and the rest are absent too.
        places = np.flatnonzero(np.isin(people[split.gallery], tested[:count]))
        side = held._replace(
            stored=take(held.stored, places), conditions=[held.conditions[p] for p in places]
        )
        smaller = replace(split, gallery=split.gallery[places])
        searcher = Searcher(dataset, bundle, smaller, asking, side)
        for methods in (list(bundle.methods), ["lomo"]):
            trials = [
                searcher.trial(probe, {name: matrices[name][probe, places] for name in methods})
                for probe in range(len(probes))
            ]
            measured = OpenSet.of([trial for trial in trials if trial])
            assert measured, "the bundle gave no verdicts"
            cells = [
                f"{r.requested:g}: {r.false_matches:.1f} / {r.found:.0f}" for r in measured.rates
            ]
            print(f"About {count // 2} people, {'+'.join(methods)}:", *cells, sep="   ")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
