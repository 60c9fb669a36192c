"""Choose the weights of a bundle for unseen sites: portable BUNDLE VIPeR PRID450S

The weights that are fitted on one site are scored on the other. Their mean belongs in
`offline.learners`: the parts' in PORTABLE, and the methods' factors in BESIDE_LARGE.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from models.adaptation import CameraMode
from models.arrays import Floats, Ints, squared_distances
from models.bundle import Bundle
from models.conditions import condition
from models.embedding import take
from models.methods import METHODS
from offline.datasets import load_dataset, make_splits, read_crop
from offline.evaluation.enrolment import adapt

SPLITS = 10
SPREAD = np.log(2)  # A weight is expected to lie within a factor of two of the others.


class Site(NamedTuple):
    names: list[tuple[str, str]]
    """The method and the part."""
    distances: Floats
    """(parts, searches, gallery) at a weight of 1, over all splits."""
    truth: Ints


def measure(bundle: Bundle, path: Path) -> Site:
    dataset = load_dataset(path)
    crops = [read_crop(sample) for sample in dataset.samples]
    stored = bundle.embed(crops, [None] * len(crops))
    modes = [
        CameraMode.of(s.camera, condition(c)) for s, c in zip(dataset.samples, crops, strict=True)
    ]
    parts: dict[tuple[str, str], list[Floats]] = {}
    truth = []
    for split in make_splits(dataset, SPLITS):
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
                for metric, span in zip(method.metrics, method.spans, strict=True)
            }
            if name == "rskiss":  # Its ensemble weighs its own parts.
                whole = squared_distances(probes.vectors, gallery.vectors)
                each = {"ensemble": whole / method.squared_length}
            for part, distances in each.items():
                parts.setdefault((name, part), []).append(
                    distances * np.outer(probes.hubness, gallery.hubness)
                )
        same = dataset.people[split.probes, None] == dataset.people[split.gallery]
        truth.append(same.argmax(1))
    stacked = np.array([np.vstack(each) for each in parts.values()], np.float32)
    return Site(list(parts), stacked, np.concatenate(truth))


def fit(distances: Floats, truth: Ints) -> Floats:
    """The weights under which a softmax best picks the true matches. The splits count as one."""
    rows = np.arange(len(truth))

    def objective(logs: Floats) -> tuple[float, Floats]:
        odds = log_softmax(-np.tensordot(np.exp(logs, dtype="f4"), distances, 1), axis=1)
        slopes = distances[:, rows, truth].sum(1) - np.tensordot(distances, np.exp(odds), 2)
        uneven = (logs - logs.mean()) / SPREAD
        loss = -odds[rows, truth].sum(dtype=float) / SPLITS + uneven @ uneven / 2
        return loss, slopes * np.exp(logs) / SPLITS + uneven / SPREAD

    return np.asarray(np.exp(minimize(objective, np.zeros(len(distances)), jac=True, tol=0.05).x))


def choose(site: Site) -> Floats:
    """Return each part's weight with --light, and with every method."""
    methods = np.array([name for name, _ in site.names])
    light = np.array([METHODS[name].light for name in methods])
    weights = np.ones(len(light))
    weights[light] = fit(site.distances[light], site.truth)
    # A light method keeps the ratio of its parts, and gets one factor.
    groups = np.unique_inverse(np.where(light, methods, np.arange(len(light)).astype(str)))[1]
    members = weights * (groups == np.unique(groups)[:, None])
    members /= members.sum(1, keepdims=True)
    every = fit(np.tensordot(members.astype("f4"), site.distances, 1), site.truth) @ members
    return np.array([weights * light, every])


def main(folder: Path, *paths: Path) -> None:
    bundle = Bundle.load(folder)
    sites = [measure(bundle, path) for path in paths]
    chosen = [choose(site) for site in sites]
    mean = np.mean(chosen, axis=0)
    for heading, weights in [
        *zip([path.name for path in paths], chosen, strict=True),
        ("Mean", mean),
    ]:
        print(f"{heading}: with --light, and with every method")
        for name, (light, every) in zip(sites[0].names, weights.T, strict=True):
            print(f"  {' '.join(name):24}{light:7.2f}{every:7.2f}")
    for path, site, weights in zip(paths, sites, chosen[::-1], strict=True):
        light, every = 100 * (
            np.tensordot(weights, site.distances, 1).argmin(2) == site.truth
        ).mean(1)
        print(
            f"{path.name} by the other's weights: rank-1 {every:.1f}, or {light:.1f} with --light"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
