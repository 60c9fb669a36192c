"""The embedded store's index: for each camera, 4-bit codes in FAISS, every method end to end.

FAISS quantises, holds and compacts the codes. Its own search would take a pass for each method's
ranking and could apply no hubness factor, so one compiled pass measures all the methods.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.store.database import Marks
from app.store.embeddings import Stored
from app.store.selection import Selection
from app.store.tables import microseconds
from models.adaptation import CameraMode
from models.arrays import Bools, Floats, Ints
from models.bundle import Bundle
from models.features.canvas import compiled
from models.parallel import parallel_map
from models.shortlist import Lookup

DRIFT = 0.3
"""A row is corrected again once its camera mode's mark has moved this far."""
ERROR = 0.08
"""What quantising, and that drift, call for in `Lookup.keep`."""

_RANGE = 2.6  # In standard deviations: about where sixteen even steps fit a Gaussian best.
_STEP = 2 * _RANGE / 15
_MIXED = 64  # This many values are rotated together.
_ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(_MIXED, _MIXED)))[0].astype("f4")
_TASK_ROWS = 32_768

_Rows = NDArray[np.void]


class MemoryIndex:
    """The `Index` of a single server. It starts empty."""

    def __init__(self, bundle: Bundle) -> None:
        widths = [-(-one.dimensions // _MIXED) * _MIXED for one in bundle.methods.values()]
        ends = np.cumsum(widths).tolist()
        self._spans = {
            name: (end - width, end)
            for name, width, end in zip(bundle.methods, widths, ends, strict=True)
        }
        self._width, each = ends[-1], (len(widths),)
        labels = [("id", "i8"), ("time", "i8"), ("mark", "f4"), ("grey", "?"), ("alive", "?")]
        self._row = np.dtype([*labels, ("hubness", "f4", each), ("scale", "f4", each)], align=True)
        self._cameras: dict[str | None, _Camera] = {}  # Replaced, never changed in place.
        self._reach = 0

    def size(self, connection: Connection) -> int:
        return sum(camera.alive for camera in self._cameras.values())

    def reach(self, connection: Connection) -> int:
        return self._reach

    def add(self, connection: Connection, corrected: Stored, marks: Marks) -> None:
        new = {mode.camera for mode in corrected.modes} - self._cameras.keys()
        self._cameras = self._cameras | {name: _Camera(self._width, self._row) for name in new}
        self._put(corrected, marks, _Camera.add)
        self._reach = int(corrected.ids.max(initial=self._reach))

    def outdated(self, connection: Connection, marks: Marks, most: int) -> list[int]:
        found: list[int] = []
        for name, camera in self._cameras.items():
            if len(found) < most:
                colour, grey = (marks.get(CameraMode(name, one), 0) for one in (False, True))
                found += camera.outdated(colour, grey)[: most - len(found)].tolist()
        return found

    def replace(self, corrected: Stored, marks: Marks) -> None:
        self._put(corrected, marks, _Camera.replace)

    def remove(self, ids: Ints) -> None:
        for camera in self._cameras.values():
            camera.remove(ids)
        self._cameras = {name: camera for name, camera in self._cameras.items() if camera.alive}

    def optimise(self) -> None:
        """A row is as quick to find from the start as it will ever be."""

    def nearest(
        self, connection: Connection, lookup: Lookup, within: Selection, excluded: Collection[int]
    ) -> tuple[Ints, Floats]:
        probe, plan = self._probe(lookup)
        since = microseconds(within.since) if within.since else np.iinfo(np.int64).min
        until = microseconds(within.until) if within.until else np.iinfo(np.int64).max
        barred = np.array(sorted(excluded), np.int64)

        def keep(parts: Sequence[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
            ids, distances = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
            kept = lookup.keep(distances, ERROR)
            return ids[kept], distances[:, kept]

        def scan(cameras: list[_Camera]) -> tuple[Ints, Floats]:
            return keep([one.scan(probe, plan, since, until, barred) for one in cameras])

        known = self._cameras
        cameras = [known[name] for name in set(within.cameras or known) if name in known]
        if not (parts := parallel_map(scan, list(_tasks(cameras)))):
            return np.empty(0, np.int64), np.empty((len(plan), 0), np.float32)
        return keep(parts) if parts[1:] else parts[0]

    def _put(
        self, corrected: Stored, marks: Marks, put: Callable[["_Camera", Floats, _Rows], None]
    ) -> None:
        places = defaultdict(list)
        for row, mode in enumerate(corrected.modes):
            places[mode.camera].append(row)
        rows = np.zeros(len(corrected.ids), self._row)
        rows["id"], rows["time"], rows["alive"] = corrected.ids, corrected.microseconds, True
        rows["grey"] = [mode.grey for mode in corrected.modes]
        rows["mark"] = [marks.get(mode, 0) for mode in corrected.modes]

        def encode(name: str | None) -> None:
            own, values = rows[places[name]], []
            for column, method in enumerate(self._spans):
                embedding = corrected.embeddings[method][places[name]]
                rotated, spread = self._rotated(method, embedding.vectors)
                values.append(rotated)
                own["hubness"][:, column] = 1 if embedding.hubness is None else embedding.hubness
                own["scale"][:, column] = spread * _restoring_scales(rotated)
            faiss.omp_set_num_threads(1)  # Applies to this thread. The pool fills the cores.
            if camera := self._cameras.get(name):
                put(camera, np.hstack(values), own)

        parallel_map(encode, places)

    def _rotated(self, method: str, vectors: Floats) -> tuple[Floats, Floats]:
        """Turn (n, d) vectors, and divide each by its values' spread, which is returned too.

        Each value is then close to a standard Gaussian, so that fixed steps suit every camera from
        its first sighting. Values are mixed with those far away, since the first vary the most.
        """
        start, end = self._spans[method]
        padded = np.zeros((len(vectors), end - start), np.float32)
        spread = np.sqrt(np.einsum("ij,ij->i", vectors, vectors) / (end - start)) + 1e-12
        np.divide(vectors, spread[:, None], out=padded[:, : vectors.shape[1]])
        mixed = padded.reshape(len(vectors), _MIXED, -1).transpose(0, 2, 1).reshape(-1, _MIXED)
        return (mixed @ _ROTATION).reshape(padded.shape), spread

    def _probe(self, lookup: Lookup) -> tuple[NDArray[np.int16], Floats]:
        """The probe's even and odd values as whole numbers, and a row of `_scan`'s plan each."""
        values, plan = np.zeros(self._width, np.int16), []
        for (method, vector), base in zip(lookup.vectors.items(), lookup.bases, strict=True):
            (start, end), (rotated, spread) = (
                self._spans[method],
                self._rotated(method, vector[None]),
            )
            values[start:end] = np.rint(256 * rotated[0])
            middle = 7 * int(values[start:end].sum())  # Code c stands for (c - 7) steps.
            column, factor = list(self._spans).index(method), -2 * _STEP * spread[0] / 256
            plan.append([column, start // 2, end // 2, middle, factor, base])
        return values.reshape(-1, 2).T.copy(), np.array(plan, float)


class _Camera:
    """Row i of `_rows` describes the codes at i, in order of id. A deletion at first hides rows."""

    def __init__(self, width: int, row: np.dtype[np.void]) -> None:
        self._index: Any = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_4bit_uniform)
        self._index.train(np.outer([-_RANGE, _RANGE], np.ones(width)).astype(np.float32))
        self._rows, self.alive = np.empty(0, row), 0
        self._lock = threading.Lock()  # Both arrays move as they grow, so no view may outlast it.
        self._view()

    def add(self, values: Floats, rows: _Rows) -> None:
        codes = self._index.sa_encode(values)
        with self._lock:
            self._index.add_sa_codes(codes)
            self._rows.resize(self._index.ntotal, refcheck=False)
            self._rows[-len(rows) :] = rows
            self.alive += len(rows)
            self._view()

    def replace(self, values: Floats, rows: _Rows) -> None:
        codes = self._index.sa_encode(values)
        with self._lock:
            places, here = self._find(rows["id"])
            self._codes[places], self._rows[places] = codes[here], rows[here]

    def remove(self, ids: Ints) -> None:
        with self._lock:
            places, _ = self._find(ids)
            self._rows["alive"][places] = False
            self.alive -= len(places)
            if 4 * self.alive < 3 * len(self._rows):
                self._index.remove_ids(np.flatnonzero(~self._rows["alive"]))
                self._rows = self._rows[self._rows["alive"]].copy()
                self._view()

    def outdated(self, colour: float, grey: float) -> Ints:
        with self._lock:
            rows = self._rows
            moved = np.abs(rows["mark"] - np.where(rows["grey"], grey, colour))
            return np.asarray(rows["id"][rows["alive"] & (moved > DRIFT)])

    def scan(
        self, probe: NDArray[np.int16], plan: Floats, since: int, until: int, barred: Ints
    ) -> tuple[Ints, Floats]:
        with self._lock:
            return _scan(self._codes, self._rows, probe, plan, since, until, barred)

    def _view(self) -> None:
        shape = self._index.ntotal, self._index.code_size
        self._codes = np.empty(shape, np.uint8)
        if shape[0]:
            flat = faiss.rev_swig_ptr(self._index.codes.data(), self._codes.size)
            self._codes = flat.reshape(shape)

    def _find(self, ids: Ints) -> tuple[Ints, Bools]:
        """Where the living ones among the ids are, and which those are."""
        places = _places(self._rows, np.asarray(ids, np.int64))
        return places[places >= 0], places >= 0


def _tasks(cameras: Sequence[_Camera]) -> Iterator[list[_Camera]]:
    task, rows = [], 0
    for camera in cameras:
        task.append(camera)
        if (rows := rows + camera.alive) >= _TASK_ROWS:
            yield task
            task, rows = [], 0
    if task:
        yield task


@compiled
def _restoring_scales(values: Floats) -> Floats:
    """Scale each quantised row so that its product with the true row is exact (as in RaBitQ).

    The error then vanishes as a probe comes close, which is where near-copies must be told apart.
    """
    scales = np.empty(len(values), np.float32)
    for row in range(len(values)):
        true, rough = np.float32(0), np.float32(1e-12)
        for i in range(values.shape[1]):
            x = values[row, i]
            code = np.floor((x + np.float32(_RANGE)) * np.float32(1 / _STEP))
            code = min(max(code, np.float32(0)), np.float32(15))
            true, rough = true + x * x, rough + x * (code - np.float32(7))
        scales[row] = true / (rough * _STEP)
    return scales


@compiled
def _places(rows: _Rows, ids: Ints) -> Ints:
    places = np.searchsorted(rows["id"], ids)
    for i, place in enumerate(places):
        if place == len(rows) or rows[place]["id"] != ids[i] or not rows[place]["alive"]:
            places[i] = -1
    return places


@compiled
def _scan(
    codes: NDArray[np.uint8],
    rows: _Rows,
    probe: NDArray[np.int16],
    plan: Floats,
    since: int,
    until: int,
    barred: Ints,
) -> tuple[Ints, Floats]:
    """The ids of the rows that pass the filter, and their (methods, n) distances."""
    ids, out = np.empty(len(rows), np.int64), np.empty((len(plan), len(rows)), np.float32)
    count = passed = 0
    for r in range(len(rows)):
        row = rows[r]
        while passed < len(barred) and barred[passed] < row["id"]:
            passed += 1
        left_out = passed < len(barred) and barred[passed] == row["id"]
        if left_out or not row["alive"] or not since <= row["time"] < until:
            continue
        for m in range(len(plan)):
            column, total = int(plan[m, 0]), np.int32(0)
            for i in range(np.uint64(plan[m, 1]), np.uint64(plan[m, 2])):
                even = np.int32(probe[0, i]) * np.int32(codes[r, i] & 15)
                total = np.int32(total + even + np.int32(probe[1, i]) * np.int32(codes[r, i] >> 4))
            product = plan[m, 4] * row["scale"][column] * (total - plan[m, 3])
            out[m, count] = row["hubness"][column] * (plan[m, 5] + product)
        ids[count] = row["id"]
        count += 1
    return ids[:count], out[:, :count]
