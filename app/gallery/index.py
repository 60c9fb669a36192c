"""Nearest neighbours by FAISS: a cache of the store's vectors, for each camera and method."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence

import faiss
import numpy as np

from app.gallery.records import Sighting, Window, microseconds
from models.arrays import Bools, Floats, Ints

Vectors = Mapping[str, Floats]
"""(n, d) float32, by method."""


class Index:
    """Any number of threads may search while one adds or removes."""

    def __init__(self, dimensions: Mapping[str, int]) -> None:
        self._dimensions = dimensions
        self._cameras: dict[str, _CameraIndex] = {}  # Replaced, never changed in place.

    @property
    def cameras(self) -> set[str]:
        """The cameras that have sightings."""
        return set(self._cameras)

    def add(self, sightings: Sequence[Sighting], vectors: Vectors) -> None:
        """Add sightings, each with one row of every method's vectors."""
        rows_by_camera = defaultdict(list)
        for row, sighting in enumerate(sightings):
            rows_by_camera[sighting.camera].append(row)
        for name, rows in rows_by_camera.items():
            if name not in self._cameras:
                self._cameras = {**self._cameras, name: _CameraIndex(self._dimensions)}
            self._cameras[name].add(
                [sightings[row] for row in rows],
                {method: matrix[rows] for method, matrix in vectors.items()},
            )

    def remove(self, ids: Sequence[int]) -> None:
        """Remove sightings, and any camera that this leaves empty."""
        doomed = np.array(ids)
        self._cameras = {name: one for name, one in self._cameras.items() if one.remove(doomed)}

    def eligible(self, window: Window, excluded: Sequence[int]) -> Ints:
        """The ids of the sightings in the window, less the excluded."""
        found = [camera.eligible(window, excluded) for camera in self._within(window)]
        return np.concatenate([np.empty(0, np.int64), *found])

    def nearest(
        self, method: str, probe: Floats, depth: int, window: Window, excluded: Sequence[int]
    ) -> Ints:
        """For each of the (p, d) probe vectors, the nearest eligible sightings.

        Returns:
            (p, at most depth) ids, nearest first.
        """
        ids: list[Ints] = [np.empty((len(probe), 0), np.int64)]
        distances: list[Floats] = [np.empty((len(probe), 0))]
        for camera in self._within(window):
            if found := camera.nearest(method, probe, depth, window, excluded):
                ids.append(found[0])
                distances.append(found[1])
        order = np.argsort(np.hstack(distances), axis=1, kind="stable")[:, :depth]
        return np.take_along_axis(np.hstack(ids), order, axis=1)

    def _within(self, window: Window) -> list["_CameraIndex"]:
        cameras = self._cameras
        names = cameras.keys() & window.cameras if window.cameras else cameras
        return [cameras[name] for name in sorted(names)]  # So ties survive a restart.


class _CameraIndex:
    """Row i of the ids, the times and every method's flat index is the same sighting."""

    def __init__(self, dimensions: Mapping[str, int]) -> None:
        self._lock = threading.Lock()  # FAISS may not be searched while it changes.
        self._ids: Ints = np.empty(0, np.int64)
        self._times: Ints = np.empty(0, np.int64)
        self._flat = {method: faiss.IndexFlatL2(size) for method, size in dimensions.items()}

    def add(self, sightings: Sequence[Sighting], vectors: Vectors) -> None:
        with self._lock:
            for method, flat in self._flat.items():
                flat.add(vectors[method])
            self._ids = np.append(self._ids, [sighting.id for sighting in sightings])
            self._times = np.append(self._times, [microseconds(s.captured_at) for s in sightings])

    def remove(self, ids: Ints) -> int:
        """Return how many sightings are left."""
        with self._lock:
            doomed = np.isin(self._ids, ids)
            if doomed.any():
                for flat in self._flat.values():
                    flat.remove_ids(_selector(doomed))  # The survivors keep their order.
                self._ids, self._times = self._ids[~doomed], self._times[~doomed]
            return len(self._ids)

    def eligible(self, window: Window, excluded: Sequence[int]) -> Ints:
        with self._lock:
            return self._ids[self._mask(window, excluded)]

    def nearest(
        self, method: str, probe: Floats, depth: int, window: Window, excluded: Sequence[int]
    ) -> tuple[Ints, Floats] | None:
        """Return ids and squared distances, or None if nothing is eligible."""
        faiss.omp_set_num_threads(1)  # Applies to this thread. Requests already share the cores.
        with self._lock:
            mask = self._mask(window, excluded)
            if not mask.any():
                return None
            depth = min(depth, int(mask.sum()))  # FAISS would pad a short list with row -1.
            only = faiss.SearchParameters(sel=_selector(mask))  # type: ignore[call-arg]
            squared_distances, rows = self._flat[method].search(probe, depth, params=only)
            return self._ids[rows], squared_distances

    def _mask(self, window: Window, excluded: Sequence[int]) -> Bools:
        mask = np.isin(self._ids, excluded, invert=True)
        if window.since:
            mask &= self._times >= microseconds(window.since)
        if window.until:
            mask &= self._times < microseconds(window.until)
        return mask


def _selector(mask: Bools) -> faiss.IDSelector:
    bitmap = np.packbits(mask, bitorder="little")
    # FAISS's stubs omit this form, in which the selector keeps the array alive.
    return faiss.IDSelectorBitmap(bitmap)  # type: ignore[call-arg, arg-type]
