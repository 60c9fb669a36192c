"""What a site teaches frozen DINOv2 stripes, which never saw Market-1501: teaching Market-1501

No label is used, nor any training person. It needs torch, and downloads the pretrained weights.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from models.arrays import Floats, Ints, unit
from models.bundle import STARTER, Bundle
from models.crops import resize
from models.embedding import Embedding
from models.methods import Method
from models.metric import Metric
from models.site.learning import learn_scorer
from models.site.tracks import NOBODY, Tracks, fused_distances
from offline.datasets import Dataset, load_dataset, make_splits, read_crop
from offline.evaluation.metrics import outcome, score
from offline.evaluation.searches import truth
from offline.network.transformer import PATCH, STRIPES, Transformer, pooling

ROWS, COLUMNS, BLOCKS, AXES = 10, 5, (4, 6, 8, 10, 12), 512
WEIGHTS = {"stripes": 1.0}


@torch.inference_mode()
def stripes(dataset: Dataset, rows: Ints) -> Floats:
    """Return (rows, blocks, values), in bfloat16's precision."""
    network, weights = Transformer(pretrained=True).eval(), pooling(ROWS, COLUMNS, STRIPES)
    positions, parts = network.positions_of(ROWS, COLUMNS), []
    for batch in np.array_split(rows, len(rows) // 32):
        crops = [
            resize(read_crop(dataset.samples[r]), ROWS * PATCH, COLUMNS * PATCH) for r in batch
        ]
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(torch.tensor(np.stack(crops)), positions)
        tokens = torch.stack([outputs[block - 1] for block in BLOCKS], 1).float()
        parts.append((weights @ torch.layer_norm(tokens, tokens.shape[-1:])).flatten(2).numpy())
    return np.concatenate(parts)


def vectors(values: Floats, cameras: Ints) -> Floats:
    """Standardise by camera, and keep the principal axes."""
    for camera in np.unique(cameras):
        own = values[cameras == camera]
        values[cameras == camera] = unit((own - own.mean(0)) / own.std(0))
    flat = values.reshape(len(values), -1)
    sample = flat[:: 1 + len(flat) // 2000]
    variances, mixes = np.linalg.eigh(sample @ sample.T)
    return unit(flat @ (sample.T @ mixes[:, -AXES:] / np.sqrt(variances[-AXES:])))


def main(path: Path) -> None:
    dataset = load_dataset(path)
    (split,) = make_splits(dataset)
    rows, size = np.concatenate([split.gallery, split.probes]), len(split.gallery)
    people, cameras = dataset.people[rows], dataset.cameras[rows]
    looks = Embedding(vectors(stripes(dataset, rows), cameras))
    times = np.array([dataset.samples[row].captured_at for row in rows], float)
    colour, nobody = np.full(len(rows), "colour"), np.full(len(rows), NOBODY)
    tracks = Tracks({"stripes": looks}, cameras.astype(str), times, times, colour, nobody)
    same, eligible = truth(dataset, split)

    starter, eye = Bundle.load(STARTER), np.eye(AXES, dtype=np.float32)
    method = Method([Metric("stripes", eye, 0 * eye[:1], eye[None])])
    bundle = replace(starter, methods={"stripes": method}, fusion=starter.fusion.only([0]))

    def measure(heading: str, taught: Tracks) -> None:
        began = time.process_time()
        site = learn_scorer(bundle, taught).site
        seconds, refined = (
            time.process_time() - began,
            site.refinement(tracks.embeddings)["stripes"],
        )
        found = fused_distances({"stripes": refined[size:]}, {"stripes": refined[:size]}, WEIGHTS)
        each = zip(found, same, eligible, strict=True)
        scores = score([outcome(hits[own][np.argsort(row[own])]) for row, hits, own in each])
        print(
            f"{heading}: rank-1 {scores.cmc[0]:.1f}, mAP {scores.map:.1f}; "
            f"{'adopted' if site.refinement.maps else 'not adopted'} "
            f"from {site.refinement.pairs:,} pairs in {seconds:.0f} s"
        )

    unknown, alone = np.full(len(rows), np.nan), people % (cameras.max() + 1) == cameras
    measure("No times", replace(tracks, first=unknown, last=unknown))
    measure("Self-taught", tracks)
    measure(
        "Cameras share a fifth of the people", tracks[np.flatnonzero(alone | (people % 5 == 0))]
    )
    measure("Cameras share nobody", tracks[np.flatnonzero(alone)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
