"""What several crops, grouping and re-ranking do for accuracy, through a running server."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from models.arrays import Ints
from offline.datasets import Dataset
from tests.harness import calls
from tests.harness.server import Server

_TOP, _EXTRA = 100, 3


def measure_several(
    server: Server, dataset: Dataset, probes: Ints, rows: Mapping[int, int]
) -> None:
    """Search the other cameras for each probe. `rows` gives each enrolled id's row.

    A probe's extra crops are the gallery's of its person in its own camera, and a track is one
    person in one camera.
    """
    gallery = np.array(list(rows.values()))
    people, cameras = dataset.people[gallery], dataset.cameras[gallery]

    def search(probe: int) -> dict[str, tuple[bool, float]]:
        rng, person = np.random.default_rng(probe), dataset.people[probe]
        same, here = people == person, cameras == dataset.cameras[probe]
        several = [probe, *rng.permutation(gallery[same & here])[:_EXTRA]]
        camera = dataset.samples[probe].camera
        where = {"camera": camera, "cameras": [c for c in dataset.camera_names if c != camera]}

        def run(crops: list[int], **fields: Any) -> tuple[bool, float]:
            files = [dataset.samples[row].path.read_bytes() for row in crops]
            found = calls.search(server.client, files, limit=_TOP, **where, **fields)
            hits = dataset.people[[rows[id] for id in found]] == person
            true = cameras[same & ~here]
            total = len(np.unique(true) if "group_by" in fields else true)
            precisions = np.cumsum(hits)[hits] / (np.flatnonzero(hits) + 1)
            return bool(hits[0]), float(precisions.sum() / total)

        return {
            "One crop": run([probe]),
            "One crop, re-ranked": run([probe], rerank=True),
            "One crop, by track": run([probe], group_by="track"),
            "Up to four crops": run(several),
            "And one of somebody else": run([*several, rng.choice(gallery[~same & here])]),
        }

    results = [search(probe) for probe in probes]
    print(f"\n{len(probes):,} probes, each among the other cameras' sightings")
    for name in results[0]:
        first, precision = 100 * np.mean([result[name] for result in results], axis=0)
        print(f"{name:28} rank-1 {first:.1f}  mAP {precision:.1f}")
