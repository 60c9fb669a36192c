"""Choose the weights of a bundle for unseen sites: portable BUNDLE VIPeR PRID450S

The weights that are fitted on one site are scored on the other. Their mean belongs in
`offline.learners.PORTABLE`, in the order printed.
"""

import sys
from pathlib import Path

import numpy as np

from models.adaptation import CameraMode
from models.arrays import Floats, squared_distances
from models.bundle import Bundle
from models.conditions import condition
from models.embedding import take
from models.methods import METHODS
from models.methods.cvpdl import Cvpdl, patch_distances
from offline.datasets import load_dataset, make_splits, read_crop
from offline.evaluation.enrolment import adapt
from offline.learners.problem import Fold
from offline.learners.weights import fit_weights

Site = tuple[dict[tuple[str, str], list[Floats]], list[Fold]]
"""Each part's distances at a weight of 1, in each split, and the splits' truth."""


def measure(bundle: Bundle, path: Path) -> Site:
    dataset = load_dataset(path)
    crops = [read_crop(sample) for sample in dataset.samples]
    stored = bundle.embed(crops, [None] * len(crops))
    modes = [
        CameraMode.of(s.camera, condition(c)) for s, c in zip(dataset.samples, crops, strict=True)
    ]
    parts: dict[tuple[str, str], list[Floats]] = {}
    folds = []
    for split in make_splits(dataset, 10, 0):
        rows, size = [*split.gallery, *split.probes], len(split.gallery)
        own, places = take(stored, rows), [modes[row] for row in rows]
        corrected = adapt(bundle, own, places).correct(own, places)
        for name, method in bundle.methods.items():
            probes, gallery = corrected[name][size:], corrected[name][:size]
            assert probes.hubness is not None
            assert gallery.hubness is not None
            each = {
                f"{metric.feature} in {metric.dimensions}": squared_distances(
                    probes.vectors[:, span], gallery.vectors[:, span]
                )
                / metric.weight
                for metric, span in zip(method.vector_metrics, method.spans, strict=True)
            }
            if name == "rskiss":  # Its ensemble weighs its own parts.
                each = {
                    "ensemble": method.distances(probes, gallery)
                    / sum(m.weight for m in method.metrics)
                }
            if isinstance(method, Cvpdl):
                each["patches"] = patch_distances(probes.codes, gallery.codes)
            for part, distances in each.items():
                parts.setdefault((name, part), []).append(
                    distances * np.outer(probes.hubness, gallery.hubness)
                )
        same = dataset.people[split.probes, None] == dataset.people[split.gallery]
        # The splits share people, so together they count as one.
        folds.append(Fold(split.probes, same, ~same, np.full(len(same), 10.0)))
    return parts, folds


def rank1(site: Site, weights: Floats) -> float:
    parts, folds = site
    fused = np.tensordot(weights, np.array(list(parts.values())), 1)
    hits = [fold.same[range(len(d)), d.argmin(1)] for d, fold in zip(fused, folds, strict=True)]
    return 100 * float(np.mean(hits))


def main(folder: Path, *paths: Path) -> None:
    bundle = Bundle.load(folder)
    sites = [measure(bundle, path) for path in paths]
    names = list(sites[0][0])
    light = np.array([METHODS[name].light for name, _ in names])
    chosen = [fit_weights(list(p.values()), f, np.ones(len(names))) for p, f in sites]
    print(f"{'Chosen on':24}", *(f"{path.name:>9}" for path in paths), f"{'Mean':>9}")
    for name, weights in zip(names, np.transpose(chosen), strict=True):
        print(f"{' '.join(name):24}", *(f"{weight:9.2f}" for weight in (*weights, weights.mean())))
    for path, site, weights in zip(paths, sites, chosen[::-1], strict=True):
        every, few = rank1(site, weights), rank1(site, weights * light)
        print(
            f"{path.name}, with the other's weights: rank-1 {every:.1f}, or {few:.1f} with --light"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
