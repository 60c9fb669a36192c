"""Vectors in four bits a value, and their distances, after RaBitQ (Gao and Long, SIGMOD 2024).

A fixed random rotation makes every value close to a standard Gaussian. Fixed steps then suit each
camera from its first sighting, so nothing is trained, and the values' signs alone are a hash whose
Hamming distance follows the angle between two vectors.
"""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.store.database import Marks
from app.store.embeddings import Stored
from models.arrays import Floats, Ints
from models.bundle import Bundle
from models.features.canvas import compiled
from models.shortlist import Lookup

_STEP = 0.335  # In standard deviations: where sixteen even steps fit a Gaussian best.
_MIXED = 32  # This many values are rotated together.
_ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(_MIXED, _MIXED)))[0].astype("f4")

Bytes = NDArray[np.uint8]
Rows = NDArray[np.void]


class Codes(NamedTuple):
    """Some sightings, as an index holds them."""

    signs: list[Bytes]
    """By method."""
    levels: Bytes
    """Every method end to end, two values in a byte."""
    rows: Rows


class Probe(NamedTuple):
    """A lookup in the same form."""

    signs: dict[int, Bytes]
    """By the method's place in the bundle."""
    values: NDArray[np.int16]
    """Its even values, and its odd ones."""
    plan: Floats
    """For each method: its place and span of bytes, the product's middle and factor, and base."""


class Quantiser:
    """For one bundle's corrected vectors."""

    def __init__(self, bundle: Bundle) -> None:
        self.widths = [-(-one.dimensions // _MIXED) * _MIXED for one in bundle.methods.values()]
        self.bits = [2 ** round(math.log2(width)) for width in self.widths]
        """How many signs each method keeps. FAISS is twice as quick at a power of two."""
        spans = pairwise(accumulate(self.widths, initial=0))
        self._spans, each = dict(zip(bundle.methods, spans, strict=True)), (len(self.widths),)
        labels = [("id", "i8"), ("time", "i8"), ("mark", "f4"), ("grey", "?"), ("alive", "?")]
        self.row = np.dtype([*labels, ("hubness", "f4", each), ("scale", "f4", each)], align=True)

    def encode(self, corrected: Stored, marks: Marks) -> Codes:
        """Note with each row the mark of the statistics that corrected it."""
        rows, signs = np.zeros(len(corrected.ids), self.row), []
        rows["id"], rows["time"], rows["alive"] = corrected.ids, corrected.microseconds, True
        rows["grey"] = [mode.grey for mode in corrected.modes]
        rows["mark"] = [marks.get(mode, 0) for mode in corrected.modes]
        levels = np.empty((len(rows), sum(self.widths) // 2), np.uint8)
        for column, (method, (start, end)) in enumerate(self._spans.items()):
            own = corrected.embeddings[method]
            rotated, spread = _rotated(own.vectors, end - start)
            signs.append(_signs(rotated, self.bits[column]))
            rows["hubness"][:, column] = 1 if own.hubness is None else own.hubness
            rows["scale"][:, column] = spread * _quantise(rotated, levels, start // 2)
        return Codes(signs, levels, rows)

    def probe(self, lookup: Lookup) -> Probe:
        """Its values become whole numbers, with which the products are quickest."""
        values, signs, plan = np.zeros(sum(self.widths), np.int16), {}, []
        for (method, vector), base in zip(lookup.vectors.items(), lookup.bases, strict=True):
            (start, end), column = self._spans[method], list(self._spans).index(method)
            rotated, spread = _rotated(vector[None], end - start)
            signs[column] = _signs(rotated, self.bits[column])
            values[start:end] = np.rint(256 * rotated[0])
            middle = 7.5 * int(values[start:end].sum())  # Level c stands for c - 7.5 steps.
            plan.append([column, start // 2, end // 2, middle, -2 * spread[0] / 256, base])
        return Probe(signs, values.reshape(-1, 2).T.copy(), np.array(plan, float))


def _rotated(vectors: Floats, width: int) -> tuple[Floats, Floats]:
    """Turn (n, d) vectors, and divide each by its values' spread, which is returned too.

    Values are mixed with those far away, since the first vary the most.
    """
    padded = np.zeros((len(vectors), width), np.float32)
    spread = np.sqrt(np.vecdot(vectors, vectors) / width) + 1e-12
    np.divide(vectors, spread[:, None], out=padded[:, : vectors.shape[1]])
    mixed = padded.reshape(len(vectors), _MIXED, -1).transpose(0, 2, 1).reshape(-1, _MIXED)
    return (mixed @ _ROTATION).reshape(padded.shape), spread


def _signs(rotated: Floats, bits: int) -> Bytes:
    signs = np.zeros((len(rotated), bits), bool)
    signs[:, : rotated.shape[1]] = rotated[:, :bits] > 0
    return np.packbits(signs, 1)


@compiled
def _quantise(values: Floats, levels: Bytes, start: int) -> Floats:
    """Fill in the levels from a byte on. Return the scale that makes each row's own product exact.

    The error then vanishes as a probe comes close, which is where near-copies must be told apart.
    """
    scales, each = np.empty(len(values), np.float32), np.empty(values.shape[1], np.uint8)
    for row in range(len(values)):
        true, rough = np.float32(0), np.float32(1e-12)
        for i in range(len(each)):
            x = values[row, i]
            level = min(max(np.floor(x * np.float32(1 / _STEP)), np.float32(-8)), np.float32(7))
            true, rough = true + x * x, rough + x * (level + np.float32(0.5))
            each[i] = np.int32(level) + 8
        for i in range(len(each) // 2):
            levels[row, start + i] = each[2 * i] | each[2 * i + 1] << 4
        scales[row] = true / rough
    return scales


@compiled
def measure(
    levels: Bytes, rows: Rows, places: Ints, values: NDArray[np.int16], plan: Floats
) -> tuple[Ints, Floats]:
    """The ids of some rows, and their (methods, n) distances from a `Probe`."""
    ids, out = np.empty(len(places), np.int64), np.empty((len(plan), len(places)), np.float32)
    for at, r in enumerate(places):
        row, ids[at] = rows[r], rows[r]["id"]
        for m in range(len(plan)):
            column, total = int(plan[m, 0]), np.int32(0)
            for i in range(np.uint64(plan[m, 1]), np.uint64(plan[m, 2])):
                even = np.int32(values[0, i]) * np.int32(levels[r, i] & 15)
                total = np.int32(
                    total + even + np.int32(values[1, i]) * np.int32(levels[r, i] >> 4)
                )
            product = plan[m, 4] * row["scale"][column] * (total - plan[m, 3])
            out[m, at] = row["hubness"][column] * (plan[m, 5] + product)
    return ids, out
