"""Search time, start-up, memory and disk as one gallery grows, beside the peer."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from app.settings import Settings
from benchmarks.measuring import median, milliseconds, p95, serve, show, show_limit
from benchmarks.peer import Peer
from benchmarks.photographs import Photographs
from benchmarks.throughput import BATCH, CLIENTS
from models.arrays import Floats
from models.crops import decode
from models.ranking import EXHAUSTIVE
from tests.harness import calls
from tests.harness.synthetic import CAMERAS, SyntheticGallery

REFERENCE = 10_000
"""Larger galleries are compared with one of this size, if it is among the sizes."""
LEARNED, _LEARNED_SECONDS = 100_000, 120
_DELETED_AT_ONCE = 5
_LISTINGS = "cameras", "sightings?order=newest", f"sightings?camera={CAMERAS[0]}&order=newest"


class Point(NamedTuple):
    """One size's figures."""

    size: int
    ours: Floats
    theirs: Floats
    megabytes: float


class Scale:
    """Measures a gallery at one size after another."""

    def __init__(
        self, settings: Settings, photographs: Photographs, peer: Peer, searches: int
    ) -> None:
        self._server, self._peer = serve(settings), peer
        self._target = 1 if settings.light else 2.5
        self._gallery = SyntheticGallery(settings, photographs.crops)
        self._probes, self._batch = photographs.at_many_sizes(searches), photographs.files[:BATCH]
        self._points: dict[int, Point] = {}

    def measure(self, size: int) -> None:
        """Grow the gallery to a size, and print its rows."""
        self._gallery.grow(size)
        self._peer.grow(size)
        print(f"\n{size:,} sightings over {len(CAMERAS)} cameras")
        show_limit(
            "Disk per sighting, less its crop", self._gallery.kilobytes_per_sighting(), "KB", 4
        )
        crops = [decode(file) for file in self._probes]
        embedding = median(milliseconds(lambda crop: self._peer.embed([crop]), crops))
        theirs = milliseconds(self._peer.search, crops[:40])
        with self._server as server:
            show_limit("Ready after start", server.seconds_to_ready, "s", 30)
            self._show_learning(size)
            point = self._points[size] = Point(size, self._searches(), theirs, server.megabytes())
            show_limit("Memory", point.megabytes, "MB", 500 + size / 1000)
            self._show_idle(point, embedding)
            if size >= REFERENCE:
                self._show_timing()
                self._show_busy(p95(point.ours))

    def plot(self, file: Path) -> None:
        """Draw time and memory against size."""
        figure = Figure(figsize=(9, 3.5), layout="constrained")
        speed, memory = figure.subplots(1, 2, sharex=True)
        sizes, ours, theirs, megabytes = zip(*self._points.values(), strict=True)
        for name, times, colour in (
            ("Resight", ours, "C0"),
            ("OSNet and a flat index", theirs, "C1"),
        ):
            speed.loglog(sizes, list(map(median, times)), f"{colour}o-", label=f"{name}, median")
            speed.loglog(sizes, list(map(p95, times)), f"{colour}:", label="95th percentile")
        speed.set(xlabel="Sightings", ylabel="One search (ms)")
        memory.plot(sizes, megabytes, "o-", label="Resight, the whole server")
        memory.plot(
            sizes, [size * 2048 / 1e6 for size in sizes], "o-", label="The flat index alone"
        )
        memory.set(xlabel="Sightings", ylabel="Memory (MB)", ylim=0)
        for axes in (speed, memory):
            axes.legend(frameon=False)
        figure.savefig(file, dpi=120)

    def _show_learning(self, size: int) -> None:
        """Afterwards no job is at work."""
        start, site = time.perf_counter(), calls.learn(self._server.client)
        whole, target = time.perf_counter() - start, "at most 1x" * (size <= LEARNED)
        show("Learning, indexing and linking", whole, "s", _LEARNED_SECONDS, "the limit", target)
        alone = f"Of that, one learning from {site['tracks']:,} tracks"
        show_limit(alone, site["seconds"], "s", _LEARNED_SECONDS)
        calls.settle(self._server.client)

    def _show_timing(self) -> None:
        """The probe has the time of a sighting of its camera, so that some are a walk away."""
        client = self._server.client
        page = client.get("/v1/sightings", params={"camera": CAMERAS[1], "order": "newest"}).json()
        when = page["sightings"][-1]["captured_at"]
        if not any(CAMERAS[1] in walk.values() for walk in client.get("/v1/site").json()["walks"]):
            print("No walk was learned, so the cost of timing cannot be measured")
            return
        asked = [(file, timing) for file in self._probes for timing in (False, True)]
        times = milliseconds(
            lambda one: self._search(one[0], captured_at=when, timing=one[1]), asked
        )
        without, timed = median(times[::2]), median(times[1::2])
        show("Search with travel time, median", timed, "ms", without, "without", "at most 1.1x")

    def _show_idle(self, point: Point, embedding: float) -> None:
        size, slow = point.size, p95(point.ours)
        target, against = f"at most {self._target}x" * (size == REFERENCE), "the peer's embedding"
        show("Search, median", median(point.ours), "ms", embedding, against, target)
        for unit in ("track", "person"):
            grouped = median(self._searches(group_by=unit))
            show(f"Search by {unit}, median", grouped, "ms", embedding, against, target)
        if size <= EXHAUSTIVE:
            fresh, target = median(self._after_enrolments()), f"at most {self._target + 0.5}x"
            show("Search just after an enrolment, median", fresh, "ms", embedding, against, target)
        target = "at most 0.4x" if size >= 1_000_000 else ""
        show("Search, 95th percentile", slow, "ms", p95(point.theirs), "the peer's search", target)
        if size > REFERENCE and REFERENCE in self._points:
            small = median(self._points[REFERENCE].ours)
            show("Search, 95th percentile", slow, "ms", small, "the median at 10,000", "at most 3x")
        since = self._gallery.seconds // 2  # A fifth of the cameras, for a twentieth of the time.
        narrow = self._searches(cameras=CAMERAS[::5], since=since, until=since + size // 20)
        target = "at most 1x" if size >= 1_000_000 else ""
        show("Search that keeps 1%, 95th percentile", p95(narrow), "ms", slow, "unfiltered", target)
        for path in _LISTINGS:
            times = milliseconds(self._server.client.get, [f"/v1/{path}"] * 9)
            show(f"GET /v1/{path}", median(times), "ms", median(point.ours), "a search")

    def _show_busy(self, idle: float) -> None:
        client = self._server.client

        def delete() -> None:
            page = client.get("/v1/sightings", params={"limit": _DELETED_AT_ONCE}).json()
            ids = [one["id"] for one in page["sightings"]]
            client.delete("/v1/sightings", params={"id": ids}).raise_for_status()

        def enrol() -> None:
            calls.enrol(client, CAMERAS[0], self._batch)

        for name, work in {"enrolment": [enrol] * CLIENTS, "deletion": [delete]}.items():
            with _flat_out(work):
                busy = p95(self._searches())
            show(f"Search during {name}, 95th percentile", busy, "ms", idle, "idle", "at most 3x")

    def _after_enrolments(self) -> Floats:
        """A sighting is deleted before each, so that the gallery is still ranked whole."""
        client, times = self._server.client, []
        for number, file in enumerate(self._probes):
            oldest = client.get("/v1/sightings?limit=1").json()["sightings"][0]["id"]
            client.delete(f"/v1/sightings/{oldest}").raise_for_status()
            calls.enrol(client, CAMERAS[number % 19], [self._batch[number % len(self._batch)]])
            times.append(milliseconds(self._search, [file]))
        return np.concatenate(times)

    def _search(self, file: bytes, **fields: object) -> None:
        calls.search(self._server.client, [file], camera=CAMERAS[1], **fields)

    def _searches(self, **filters: object) -> Floats:
        self._search(self._probes[0], **filters)
        return milliseconds(lambda file: self._search(file, **filters), self._probes)


@contextmanager
def _flat_out(work: Sequence[Callable[[], None]]) -> Iterator[None]:
    stop = Event()

    def repeat(call: Callable[[], None]) -> None:
        while not stop.is_set():
            call()

    with ThreadPoolExecutor(len(work)) as pool:
        callers = pool.map(repeat, work)
        try:
            yield
        finally:
            stop.set()
        list(callers)
