"""What the shortlist costs in accuracy: searches over HTTP, against ranking the whole gallery."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from app.api.service import open_service
from app.settings import Settings
from benchmarks.measuring import serve, show
from benchmarks.several_crops import measure_several
from benchmarks.throughput import BATCH
from models.adaptation import CameraMode
from models.arrays import Ints
from models.conditions import condition
from models.embedding import distances, take
from models.fusion import DEFAULT_FUSION
from models.parallel import batches, parallel_map
from models.ranking import Comparison
from offline.datasets import Dataset, Sample, load_dataset, make_splits, read_crop
from tests.harness import calls
from tests.harness.server import Server

_DEFAULT_LIMIT, _TOP, _SEVERAL = 10, 100, 100


def measure_accuracy(settings: Settings, folder: Path, probes: int | None) -> None:
    """Enrol a data set's gallery, and search for its probes or an even sample of them."""
    dataset = load_dataset(folder)
    (split,) = make_splits(dataset, 1)
    asked = split.probes[:: max(len(split.probes) // probes, 1) if probes else 1]
    samples = [dataset.samples[row] for row in asked]
    gallery = split.gallery[np.argsort(dataset.cameras[split.gallery], kind="stable")]
    with serve(settings) as server:
        ids = enrol_samples(server, [dataset.samples[row] for row in gallery])
        served = {limit: _served(server, samples, limit) for limit in (_DEFAULT_LIMIT, _TOP)}
        rows = dict(zip(ids, gallery.tolist(), strict=True))
        measure_several(server, dataset, asked[:: -(-len(asked) // _SEVERAL)], rows)
    whole = _exhaustive(settings.data, samples, ids)
    print(f"\n{len(asked):,} probes among {len(gallery):,} sightings of {dataset.name}")
    for limit, lists in served.items():
        ours, exact = (
            scores(dataset, asked, gallery, [np.searchsorted(ids, one[:limit]) for one in found])
            for found in (lists, whole)
        )
        for name, mine, best in zip(("Rank-1", "mAP"), ours, exact, strict=True):
            target = f"{mine - best:+.2f} points; within 0.5"
            if name == "Rank-1" or limit == _TOP:
                show(f"{name} with limit={limit}", mine, "%", best, "exhaustive", target)


def enrol_samples(server: Server, samples: Sequence[Sample]) -> list[int]:
    """Enrol samples that are in order of camera, and return their ids."""
    ids = []
    for camera, own in groupby(samples, lambda sample: sample.camera):
        some = list(own)
        for rows in batches(len(some), BATCH):
            files = [sample.path.read_bytes() for sample in some[rows]]
            # Market-1501's distractors are all numbered 0, but are nobody in particular.
            tracks = [sample.person if sample.person.strip("0") else "" for sample in some[rows]]
            ids += calls.enrol(server.client, camera, files, track=tracks)
    calls.settle(server.client)
    return ids


def _served(server: Server, probes: Sequence[Sample], limit: int) -> list[list[int]]:
    return [
        calls.search(server.client, [probe.path.read_bytes()], camera=probe.camera, limit=limit)
        for probe in probes
    ]


def _exhaustive(data: Path, probes: Sequence[Sample], ids: list[int]) -> list[list[int]]:
    with open_service(Settings(data=data)) as service, service.gallery.view() as view:
        connection, matcher, site = view
        stored = matcher.vectors.read(connection, ids)
    bundle, adaptation = matcher.bundle, site.adaptation
    gallery, all_ids = site.correct(stored).embeddings, np.array(ids)
    crops, cameras = [read_crop(probe) for probe in probes], [probe.camera for probe in probes]
    conditions = [condition(crop) for crop in crops]
    embedded = adaptation.correct(
        bundle.embed(crops, cameras), list(map(CameraMode.of, cameras, conditions))
    )

    def search(row: int) -> list[int]:
        comparison = Comparison(bundle, distances(take(embedded, [row]), gallery), all_ids)
        return [ids[best] for best in comparison.fused(DEFAULT_FUSION)[0].rows[:_TOP]]

    return parallel_map(search, range(len(probes)))


def scores(
    dataset: Dataset, probes: Ints, gallery: Ints, rankings: Sequence[Ints]
) -> tuple[float, float]:
    """Rank-1 and mAP in percent. A probe's own person in its own camera counts neither way."""
    scores = []
    for probe, ranking in zip(probes, rankings, strict=True):
        same = dataset.people[gallery] == dataset.people[probe]
        counted = ~same | (dataset.cameras[gallery] != dataset.cameras[probe])
        ranks = np.flatnonzero(same[ranking[counted[ranking]]]) + 1
        if matches := (same & counted).sum():
            scores.append((1 in ranks, (np.arange(1, len(ranks) + 1) / ranks).sum() / matches))
    rank1, mean_precision = 100 * np.mean(scores, axis=0)
    return rank1, mean_precision
