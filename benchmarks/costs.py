"""Time each method per crop on one core, and matching a whole split: costs DATASET BUNDLE"""

import sys
import time
from pathlib import Path

import numpy as np

from models.bundle import Bundle
from models.parallel import batches
from models.ranking import Comparison
from offline.datasets import load_dataset, make_splits, read_crop

if __name__ == "__main__":
    dataset, bundle = load_dataset(Path(sys.argv[1])), Bundle.load(Path(sys.argv[2]))
    (split,) = make_splits(dataset, 1)
    sides = [
        [read_crop(dataset.samples[r]) for r in rows] for rows in (split.probes, split.gallery)
    ]
    probes, gallery = (bundle.embed(crops, [None] * len(crops)) for crops in sides)
    crops = sides[0]
    for name, method in bundle.methods.items():
        marks = np.zeros(3)
        for rows in batches(len(crops)):
            start = time.perf_counter()
            features = bundle.describer(crops[rows], [name])
            described = time.perf_counter()
            method.embed(features, bundle.views([None] * len(crops[rows])))
            marks += start, described, time.perf_counter()
        feature, metric = 1000 * np.diff(marks) / len(crops)
        print(f"{name:8}feature {feature:.1f} ms, metric {metric:.1f} ms")
    start = time.perf_counter()
    matrices = bundle.distances(probes, gallery)
    for row in range(len(crops)):
        own = {name: matrix[[row]] for name, matrix in matrices.items()}
        Comparison(bundle, own, split.gallery).fused("learned")
    print(f"Matching and fusing {len(crops)} probes: {time.perf_counter() - start:.2f} s")
