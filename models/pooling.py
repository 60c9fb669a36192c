"""One distance from several crops of a probe, a track or a person."""

import numpy as np

from models.arrays import Floats, Ints


def pool(distances: Floats, groups: Ints) -> Floats:
    """Average the closest two thirds of each group, along the last axis.

    A minimum would let one stray crop of someone else make a false match, and a plain mean would
    let it spoil a true one. Groups are numbered from 0, with no gaps.
    """
    sizes = np.bincount(groups)
    starts, kept = np.cumsum(sizes) - sizes, -(-2 * sizes // 3)
    order = np.lexsort((distances, np.broadcast_to(groups, distances.shape)))
    counted = np.arange(len(groups)) < np.repeat(starts + kept, sizes)
    ordered = np.take_along_axis(distances, order, -1)
    return np.asarray(np.add.reduceat(ordered * counted, starts, axis=-1) / kept)


def pool_crops(distances: Floats) -> Floats:
    """The same for one probe: (..., crops, candidates) distances give (..., candidates)."""
    if (crops := distances.shape[-2]) == 1:
        return distances[..., 0, :]
    return np.asarray(np.sort(distances, -2)[..., : -(-2 * crops // 3), :].mean(-2))
