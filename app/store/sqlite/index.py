"""The embedded store's index, in memory: one for each camera, and their results merged."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
from sqlalchemy import Connection

from app.store.database import Eligible, Marks
from app.store.embeddings import Stored
from app.store.selection import Selection
from app.store.sqlite.camera_index import CameraIndex, Filter
from app.store.sqlite.quantiser import Codes, Quantiser
from app.store.tables import microseconds
from models.adaptation import SAMPLE, CameraMode
from models.arrays import Floats, Ints
from models.bundle import Bundle
from models.parallel import parallel_map
from models.shortlist import Lookup

DRIFT, EARLY_DRIFT = 0.3, 0.1
"""A row is corrected again once its camera mode's mark has moved this far.

While a camera's sample holds all its rows, a few new people move the statistics much further.
"""
ERROR = 0.05
"""What quantising, and that drift, call for in `Lookup.keep`."""

_TASK_ROWS = 5000

_Found = tuple[Ints, Floats]


class MemoryIndex:
    """The `Index` of a single server. It starts empty."""

    def __init__(self, bundle: Bundle) -> None:
        self._quantiser = Quantiser(bundle)
        self._cameras: dict[str, CameraIndex] = {}  # Replaced, never changed in place.
        self._reach = 0

    def size(self, connection: Connection) -> int:
        return sum(camera.size for camera in self._cameras.values())

    def reach(self, connection: Connection) -> int:
        return self._reach

    def add(self, connection: Connection, corrected: Stored, marks: Marks) -> None:
        if new := {str(mode.camera) for mode in corrected.modes} - self._cameras.keys():
            self._cameras = self._cameras | {name: CameraIndex(self._quantiser) for name in new}
        self._put(corrected, marks, CameraIndex.add)
        self._reach = int(corrected.ids.max(initial=self._reach))

    def outdated(self, connection: Connection, marks: Marks, most: int) -> list[int]:
        found: list[int] = []
        for name, camera in self._cameras.items():
            if len(found) < most:
                colour, grey = (marks.get(CameraMode(name, one), 0) for one in (False, True))
                drift = DRIFT if camera.size > SAMPLE else EARLY_DRIFT
                found += camera.outdated(colour, grey, drift)[: most - len(found)].tolist()
        return found

    def replace(self, corrected: Stored, marks: Marks) -> None:
        self._put(corrected, marks, CameraIndex.replace)

    def remove(self, ids: Ints) -> None:
        for camera in self._cameras.values():
            camera.remove(ids)
        self._cameras = {name: camera for name, camera in self._cameras.items() if camera.size}

    def optimise(self) -> None:
        """A row is as quick to find from the start as it will ever be."""

    def eligible(
        self, connection: Connection, within: Selection, excluded: Collection[int], few: int
    ) -> Eligible:
        sizes = {name: one.size for name, one in self._cameras.items() if one.size}
        cameras, only = self._chosen(within), _filter(within, excluded)
        filtered = within.since or within.until or excluded
        if (total := sum(one.count(only) if filtered else one.size for one in cameras)) > few:
            return Eligible(total, None, sizes)
        ids = np.concatenate([np.empty(0, np.int64), *(one.ids(only) for one in cameras)])
        return Eligible(total, ids, sizes)

    def nearest(
        self, connection: Connection, lookup: Lookup, within: Selection, excluded: Collection[int]
    ) -> _Found:
        probe, only = self._quantiser.probe(lookup), _filter(within, excluded)

        def keep(parts: Sequence[_Found]) -> _Found:
            ids, distances = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
            kept = lookup.keep(distances, ERROR)
            return ids[kept], distances[:, kept]

        def search(cameras: list[CameraIndex]) -> _Found:
            return keep([one.search(probe, only, lookup.depth) for one in cameras])

        if not (parts := parallel_map(search, _tasks(self._chosen(within)))):
            return np.empty(0, np.int64), np.empty((len(lookup.vectors), 0), np.float32)
        return keep(parts) if parts[1:] else parts[0]

    def _chosen(self, within: Selection) -> list[CameraIndex]:
        known = self._cameras
        return [known[name] for name in dict.fromkeys(within.cameras or known) if name in known]

    def _put(
        self, corrected: Stored, marks: Marks, put: Callable[[CameraIndex, Codes], None]
    ) -> None:
        places = defaultdict(list)
        for row, mode in enumerate(corrected.modes):
            places[str(mode.camera)].append(row)

        def encode(name: str) -> None:
            if camera := self._cameras.get(name):
                put(camera, self._quantiser.encode(corrected.only(np.array(places[name])), marks))

        parallel_map(encode, places)


def _filter(within: Selection, excluded: Collection[int]) -> Filter:
    since = microseconds(within.since) if within.since else np.iinfo(np.int64).min
    until = microseconds(within.until) if within.until else np.iinfo(np.int64).max
    return Filter(since, until, np.array(sorted(excluded), np.int64))


def _tasks(cameras: Sequence[CameraIndex]) -> Iterator[list[CameraIndex]]:
    task, rows = [], 0
    for camera in cameras:
        task.append(camera)
        if (rows := rows + camera.size) >= _TASK_ROWS:
            yield task
            task, rows = [], 0
    if task:
        yield task
