"""Nearest neighbours by FAISS: a cache in memory of the stored vectors, by scene and method."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from app.gallery.layout import Layout
from app.gallery.records import Window
from app.gallery.sql import embeddings
from app.index.quantiser import Quantiser
from app.index.scene_index import Filtered, SceneIndex
from models.adaptation import CameraMode, Lookup
from models.arrays import Ints
from models.embedding import Embeddings
from models.parallel import parallel_map

STRETCH = 8192
"""How many vectors are read at a time."""

_Scenes = dict[CameraMode, SceneIndex]


class FaissNeighbours:
    """The `Neighbours` of the embedded store. It starts empty."""

    def __init__(self, layout: Layout, specimen: Embeddings) -> None:
        self._layout = layout
        self._quantisers = {method: Quantiser(one.vectors[0]) for method, one in specimen.items()}
        self._scenes: _Scenes = {}  # Replaced, never changed in place.
        self._reach = 0

    def __len__(self) -> int:
        return sum(map(len, self._scenes.values()))

    def eligible(self, connection: Connection, window: Window, excluded: Ints) -> "_Eligible":
        cameras = set(window.cameras)
        filtered = {
            scene: index.filter(window, excluded)
            for scene, index in sorted(self._scenes.items())  # So that ties survive a restart.
            if not cameras or scene.camera in cameras
        }
        return _Eligible(self._quantisers, {s: rows for s, rows in filtered.items() if rows.count})

    def stage(self, connection: Connection) -> None:
        """Nothing of this index is in the database."""

    def advance(self, connection: Connection) -> bool:
        stretch = embeddings.stretch(connection, self._layout, after=self._reach, limit=STRETCH)
        if stretch is None:
            return False
        self._scenes = self._extended(self._scenes, stretch)
        self._reach = int(stretch.ids[-1])
        return len(stretch.ids) == STRETCH

    def remove(self, connection: Connection, ids: Ints) -> None:
        for index in self._scenes.values():
            index.hide(ids)
        for scene in [scene for scene, index in self._scenes.items() if index.mostly_hidden]:
            others = {other: index for other, index in self._scenes.items() if other != scene}
            self._scenes = others | self._reloaded(connection, scene)

    def _reloaded(self, connection: Connection, scene: CameraMode) -> _Scenes:
        """A scene without its hidden rows, if it has any others. Searches use the old meanwhile."""
        fresh: _Scenes = {}
        after = 0
        while stretch := embeddings.stretch(
            connection, self._layout, after=after, up_to=self._reach, limit=STRETCH, scene=scene
        ):
            fresh, after = self._extended(fresh, stretch), int(stretch.ids[-1])
        return fresh

    def _extended(self, scenes: _Scenes, stretch: embeddings.Stretch) -> _Scenes:
        places = defaultdict(list)
        for row, place in enumerate(stretch.scenes):
            places[place].append(row)
        rows_of = {CameraMode(*place): np.array(rows) for place, rows in places.items()}
        scenes = scenes | {new: SceneIndex(self._quantisers) for new in rows_of.keys() - scenes}

        def add(method: str) -> None:
            rotated = self._quantisers[method].rotate(stretch.vectors[method])
            for scene, rows in rows_of.items():
                scenes[scene].add_vectors(method, rotated[rows])

        parallel_map(add, self._quantisers)
        for scene, rows in rows_of.items():
            scenes[scene].reveal(stretch.ids[rows], stretch.microseconds[rows])
        return scenes


@dataclass(frozen=True)
class _Eligible:
    quantisers: Mapping[str, Quantiser]
    filtered: Mapping[CameraMode, Filtered]

    @property
    def scenes(self) -> Collection[CameraMode]:
        return self.filtered.keys()

    def ids(self, most: int) -> list[int] | None:
        if sum(rows.count for rows in self.filtered.values()) > most:
            return None
        return [id for rows in self.filtered.values() for id in rows.ids()]

    def nearest(self, method: str, lookups: Mapping[CameraMode, Lookup], depth: int) -> Ints:
        probes = self.quantisers[method].rotate(np.array([one.vectors for one in lookups.values()]))
        distances, ids = [], []
        for (scene, lookup), rotated in zip(lookups.items(), probes, strict=True):
            squared, found = self.filtered[scene].nearest(method, rotated, depth)
            distances.append(squared * lookup.scale)
            ids.append(found)
        order = np.argsort(np.concatenate(distances, 1), axis=1, kind="stable")[:, :depth]
        return np.take_along_axis(np.concatenate(ids, 1), order, axis=1)
