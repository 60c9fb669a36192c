"""One camera's index. FAISS finds each method's nearest by their signs, and those are measured."""

import mmap
import threading
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from app.store.sqlite.quantiser import Bytes, Codes, Probe, Quantiser, Rows, measure
from models.arrays import Bools, Floats, Ints
from models.features.canvas import compiled

SHARE, SPARE = 0.004, 100
"""Each method proposes twice the rows that are wanted, this share of all, and so many more."""


class Filter(NamedTuple):
    """The sightings from one microsecond until another, less some sorted ids."""

    since: int
    until: int
    barred: Ints


class CameraIndex:
    """Row i is the same sighting everywhere, in order of id. A deletion at first hides rows."""

    def __init__(self, quantiser: Quantiser) -> None:
        self._signs: list[Any] = [faiss.IndexBinaryFlat(bits) for bits in quantiser.bits]
        for index in self._signs:
            index.use_heap = False  # Counting is quicker, since hundreds are wanted.
        self._levels = np.empty((0, sum(quantiser.widths) // 2), np.uint8)
        self._rows, self.size = np.empty(0, quantiser.row), 0
        self._times = np.iinfo(np.int64).max, np.iinfo(np.int64).min
        self._lock = threading.Lock()

    def add(self, new: Codes) -> None:
        """Append sightings whose ids are higher than any here."""
        with self._lock:
            for index, signs in zip(self._signs, new.signs, strict=True):
                index.add(signs)
            self._levels, self._rows = (
                _longer(self._levels, new.levels),
                _longer(self._rows, new.rows),
            )
            (first, last), times = self._times, new.rows["time"]
            self._times = min(first, int(times.min())), max(last, int(times.max()))
            self.size += len(new.rows)

    def replace(self, new: Codes) -> None:
        """Overwrite those that are still here."""
        with self._lock:
            places, here = self._find(new.rows["id"])
            self._levels[places], self._rows[places] = new.levels[here], new.rows[here]
            for index, signs in zip(self._signs, new.signs, strict=True) if len(places) else ():
                _held(index)[places] = signs[here]

    def remove(self, ids: Ints) -> None:
        """Forget any of these that are here."""
        with self._lock:
            places, _ = self._find(ids)
            self._rows["alive"][places] = False
            self.size -= len(places)
            if 4 * self.size < 3 * len(self._rows):
                alive = self._rows["alive"].copy()
                for index in self._signs:
                    index.remove_ids(faiss.IDSelectorBatch(np.flatnonzero(~alive)))
                self._levels, self._rows = self._levels[alive], self._rows[alive]

    def outdated(self, colour: float, grey: float, drift: float) -> Ints:
        """The ids of the rows whose mark is so far from their camera mode's."""
        with self._lock:
            rows = self._rows
            moved = np.abs(rows["mark"] - np.where(rows["grey"], grey, colour))
            return np.asarray(rows["id"][rows["alive"] & (moved > drift)])

    def count(self, only: Filter) -> int:
        """How many pass a filter."""
        with self._lock:
            return len(self._passing(only))

    def ids(self, only: Filter) -> Ints:
        """Those that pass a filter."""
        with self._lock:
            return np.asarray(self._rows["id"][self._passing(only)])

    def search(self, probe: Probe, only: Filter, depth: int) -> tuple[Ints, Floats]:
        """Ids among which are the nearest that pass a filter, and their (methods, n) distances."""
        with self._lock:
            places = self._passing(only)
            count = 2 * depth + int(SHARE * len(places)) + SPARE
            if len(places) > 4 * count * len(probe.signs):  # Or else FAISS would save nothing.
                places = self._propose(probe, places, count)
            return measure(self._levels, self._rows, places, probe.values, probe.plan)

    def _propose(self, probe: Probe, places: Ints, count: int) -> Ints:
        options, chosen = faiss.SearchParameters(), np.zeros(len(self._rows), bool)
        if len(places) < len(self._rows):
            passing = chosen.copy()
            passing[places] = True
            bitmap = np.packbits(passing, bitorder="little")
            options.sel = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        faiss.omp_set_num_threads(1)  # Applies to this thread. The pool fills the cores.
        for column, signs in probe.signs.items():
            chosen[self._signs[column].search(signs, count, params=options)[1]] = True
        return np.flatnonzero(chosen)

    def _passing(self, only: Filter) -> Ints:
        first, last = self._times
        whole = only.since <= first and last < only.until and self.size == len(self._rows)
        places = np.arange(self.size) if whole else _living(self._rows, only.since, only.until)
        if len(only.barred) and len(barred := self._find(only.barred)[0]):
            return np.setdiff1d(places, barred, assume_unique=True)
        return places

    def _find(self, ids: Ints) -> tuple[Ints, Bools]:
        """Where the living ones among the ids are, and which those are."""
        places = _places(self._rows, np.asarray(ids, np.int64))
        return places[places >= 0], places >= 0


def _longer(held: NDArray[Any], more: NDArray[Any]) -> NDArray[Any]:
    """Append in room to spare. Mapped room takes no memory until it is used, and leaves no hole."""
    shape, room = (len(held) + len(more), *held.shape[1:]), held.base
    if isinstance(room, mmap.mmap) and len(room) >= held.nbytes + more.nbytes:
        whole = np.ndarray(shape, held.dtype, room)
    else:
        larger = mmap.mmap(-1, 2 * (held.nbytes + more.nbytes), access=mmap.ACCESS_COPY)
        whole = np.ndarray(shape, held.dtype, larger)
        whole[: len(held)] = held
    whole[len(held) :] = more
    return whole


def _held(index: Any) -> Bytes:
    """FAISS has no call that overwrites a row."""
    flat = faiss.rev_swig_ptr(index.xb.data(), index.ntotal * index.code_size)
    return np.asarray(flat.reshape(index.ntotal, index.code_size))


@compiled
def _living(rows: Rows, since: int, until: int) -> Ints:
    places, count = np.empty(len(rows), np.int64), 0
    for r in range(len(rows)):
        places[count] = r
        count += rows[r]["alive"] and since <= rows[r]["time"] < until
    return places[:count]


@compiled
def _places(rows: Rows, ids: Ints) -> Ints:
    places = np.searchsorted(rows["id"], ids)
    for i, place in enumerate(places):
        if place == len(rows) or rows[place]["id"] != ids[i] or not rows[place]["alive"]:
            places[i] = -1
    return places
