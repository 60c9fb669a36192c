"""One scene's sightings in FAISS. Rows are only ever added; a deletion hides them."""

import threading
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import faiss
import numpy as np

from app.gallery.records import Window
from app.index.quantiser import Quantiser
from app.store.schema import microseconds
from models.arrays import Bools, Floats, Ints

_Indexes: TypeAlias = "Mapping[str, tuple[faiss.Index, threading.Lock]]"
"""By method, each with a lock: FAISS may not be searched while it changes."""


class _Rows(NamedTuple):
    ids: Ints
    """Ascending."""
    microseconds: Ints
    alive: Bools

    def without(self, ids: Ints) -> Bools:
        """A copy of `alive` in which those of the ids that are here are false."""
        alive = self.alive.copy()
        rows = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        alive[rows[self.ids[rows] == ids]] = False
        return alive


class SceneIndex:
    """Row i of every method's index is the same sighting."""

    def __init__(self, quantisers: Mapping[str, Quantiser]) -> None:
        self._rows = _Rows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool))
        self._indexes = {m: (one.new_index(), threading.Lock()) for m, one in quantisers.items()}
        self._whole = self._rows, Filtered(self._indexes, self._rows.ids, self._rows.alive)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._rows.alive))

    @property
    def mostly_hidden(self) -> bool:
        """Whether a scan spends more time on deleted rows than on the rest."""
        return 2 * len(self) < len(self._rows.ids)

    def add_vectors(self, method: str, rotated: Floats) -> None:
        """Append rows, which no search sees until `reveal`."""
        faiss.omp_set_num_threads(1)  # Applies to this thread. The pool already fills the cores.
        index, lock = self._indexes[method]
        with lock:
            index.add(rotated)

    def reveal(self, ids: Ints, times: Ints) -> None:
        """Name the rows that every method has appended."""
        old = self._rows
        alive = np.append(old.alive, np.ones(len(ids), bool))
        self._rows = _Rows(np.append(old.ids, ids), np.append(old.microseconds, times), alive)

    def hide(self, ids: Ints) -> None:
        """Stop finding those of the sightings that are here."""
        self._rows = self._rows._replace(alive=self._rows.without(ids))

    def filter(self, window: Window, excluded: Ints) -> "Filtered":
        """The rows in the window's time, less the excluded. Later changes do not affect it."""
        rows = self._rows
        if not (window.since or window.until or len(excluded)):
            known, whole = self._whole
            if known is not rows:
                self._whole = rows, (whole := Filtered(self._indexes, rows.ids, rows.alive))
            return whole
        mask = rows.without(excluded)
        if window.since:
            mask &= rows.microseconds >= microseconds(window.since)
        if window.until:
            mask &= rows.microseconds < microseconds(window.until)
        return Filtered(self._indexes, rows.ids, mask)


class Filtered:
    """The rows of a scene that pass a filter."""

    def __init__(self, indexes: _Indexes, ids: Ints, mask: Bools) -> None:
        self._indexes, self._ids, self._mask = indexes, ids, mask
        self.count = int(np.count_nonzero(mask))
        # FAISS's stubs omit these forms, in which each object keeps its argument alive.
        bitmap = faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))  # type: ignore[call-arg, arg-type]
        self._only = faiss.SearchParameters(sel=bitmap)  # type: ignore[call-arg]

    def ids(self) -> list[int]:
        """Their ids."""
        return list(self._ids[self._mask].tolist())

    def nearest(self, method: str, rotated: Floats, depth: int) -> tuple[Floats, Ints]:
        """The (p, at most depth) squared distances and ids of the nearest among them."""
        depth = min(depth, self.count)  # FAISS would pad a short list with row -1.
        index, lock = self._indexes[method]
        faiss.omp_set_num_threads(1)
        with lock:
            distances, rows = index.search(rotated, depth, params=self._only)
        return distances, self._ids[rows]
