"""What crops teach with no label but their camera: likely pairs, and what a new method is worth."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.fusion.base import FusionModel
from offline.datasets import Dataset, Sample
from offline.datasets.folders import is_image, visible_files
from offline.errors import DatasetError
from offline.learners.problem import Fold
from offline.learners.setup import MAX_CROPS
from offline.learners.weights import learn_fusion

LEAST_CROPS, MOST_CROPS = 200, MAX_CROPS // 2
_LEAST_PAIRS = 10
_SURE = 2.0  # Standard errors.
_MOST_SAY = 3.0  # Times that of all the other methods, however good a new one seems.


def read_folder(folder: Path) -> list[Sample]:
    """List the crops in `camera/` folders, at any depth below those."""
    names = [PurePosixPath(name) for name in visible_files(folder) if is_image(name)]
    if loose := [name for name in names if len(name.parts) == 1]:
        raise DatasetError(f"{folder}: {loose[0]} is in no folder; give each camera's crops one")
    return [Sample(folder / name, "", name.parts[0]) for name in names]


def unlabelled(name: str, samples: Sequence[Sample]) -> Dataset:
    """Make each crop a person of its own. Of too many, the busiest cameras lose the most."""
    everyone = Dataset(name, list(samples), "", np.empty(0, int))
    if len(samples) < LEAST_CROPS or everyone.single_camera:
        raise DatasetError(
            f"{name} has {len(samples):,} crops from {len(everyone.camera_names)} camera(s); "
            f"learning without labels takes {LEAST_CROPS} crops, from at least two cameras"
        )
    rng, turns = np.random.default_rng(0), np.empty(len(samples), int)
    for camera, count in enumerate(np.bincount(everyone.cameras).tolist()):
        turns[everyone.cameras == camera] = rng.permutation(count)
    rows = np.sort(np.argsort(turns, kind="stable")[:MOST_CROPS])
    chosen = [replace(samples[row], person=f"{row:09}") for row in rows]
    return Dataset(name, chosen, "", np.arange(len(chosen)))


def fuse(fusion: FusionModel, distances: Iterable[Floats]) -> Floats:
    """Add up the first methods' distances, with the weights that they have in the whole."""
    weighted = zip(fusion.weights[-1].tolist(), distances, strict=False)
    return np.asarray(sum(weight * each for weight, each in weighted))


def mutual_pairs(distances: Floats, allowed: Bools) -> tuple[Ints, Ints]:
    """The rows and columns that are each other's nearest, among the allowed."""
    open_only = np.where(allowed, distances, np.inf)
    nearest, rows = open_only.argmin(1), np.arange(len(distances))
    mutual = (open_only.argmin(0)[nearest] == rows) & allowed[rows, nearest]
    return rows[mutual], nearest[mutual]


def measure_say(fused: Floats, own: Floats, allowed: Bools) -> float:
    """Return the weight at which a new method's distances should be added to fused ones.

    The fusion's mutual nearest neighbours are often one person. Where they are, a method that
    knows something more finds them closer than its correlation with the fusion predicts, and where
    they are not, it does not. That excess, less its uncertainty, gives Fisher's weights for the
    two distances. The pairs favour the fusion that chose them, so the say errs on the low side.
    Choosing them again with the result would reward what two methods get wrong together.
    """
    both, pairs = np.array([fused[allowed], own[allowed]]), mutual_pairs(fused, allowed)
    means, spreads = both.mean(1, dtype=float), both.std(1, dtype=float)
    if len(pairs[0]) < _LEAST_PAIRS or not spreads.all():
        return 0
    known, new = (means[:, None] - [fused[pairs], own[pairs]]) / spreads[:, None]
    shared = float(np.corrcoef(both)[0, 1])
    excess = new - shared * known
    doubt = _SURE * excess.std() / (len(excess) / 2) ** 0.5  # A pair may stand both ways round.
    gain = max(excess.mean() - doubt, 0) / max(1 - shared**2, 0.01)
    rest = max(known.mean() - shared * gain, gain / _MOST_SAY, 1e-9)
    return float(gain / rest * spreads[0] / spreads[1])


def with_method(fusion: FusionModel, fused: Floats, own: Floats, allowed: Bools) -> FusionModel:
    """Add a method to a fusion, with likely pairs standing in for the true ones."""
    same = np.zeros_like(allowed)
    same[mutual_pairs(fused, allowed)] = True
    rows = np.flatnonzero(same.any(1))
    fold = Fold(rows, same[rows], (allowed & ~same)[rows], np.ones(len(rows)))
    alone = learn_fusion([[own[rows]]], [fold], None, weighing=False)
    return extended(fusion, alone, measure_say(fused, own, allowed))


def extended(fusion: FusionModel, alone: FusionModel, say: float) -> FusionModel:
    """Append a model of one method, whose weight beside all the others is `say`."""
    totals = fusion.weights @ fusion.scales
    beside = np.append(1, say * totals[1:] / totals[-1])
    curves = np.resize(alone.references, (1, *fusion.references.shape[1:]))
    return FusionModel(
        np.column_stack([np.tile(fusion.weights, (2, 1)), np.append(0 * beside, beside)]),
        np.append(fusion.ratios, alone.ratios),
        np.append(fusion.scales, alone.scales),
        np.concatenate([fusion.references, curves]),
    )
