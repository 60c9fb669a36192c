"""Mixed enrolment, search and deletion of drawn people, with a ledger of what was acknowledged."""

import itertools
import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event

import httpx

from offline.datasets.drawn import draw_person
from tests.harness import calls
from tests.harness.server import Server

_CAMERAS, _PEOPLE, _LARGEST_BATCH = 3, 40, 6
_KEPT = 100  # Batches. Beyond this many the oldest are deleted, so that a check stays quick.


@dataclass
class Batch:
    """One enrolment. Its track and its time are its number, so either finds it again."""

    number: int
    files: list[bytes]
    present: bool | None = None
    """None while a request about it is unanswered, since it may then have gone either way."""
    ids: list[int] | None = None
    searched: bool = False


class Traffic:
    """It can be run against several servers of one gallery, in turn or at once."""

    def __init__(self, seed: int = 0, kept: int = _KEPT) -> None:
        self.answered: Counter[str] = Counter()
        self._random = random.Random(seed)
        self._files = [calls.jpeg(draw_person(person)) for person in range(_PEOPLE)]
        self._numbers = itertools.count(1)
        self._batches: list[Batch] = []
        self._deletable: deque[Batch] = deque()
        self._kept: deque[Batch] = deque()
        self._most_kept = kept

    @contextmanager
    def running(
        self, server: Server, *, may_die: bool = False, may_be_busy: bool = False
    ) -> Iterator[None]:
        """Keep the server busy during the block. Any refusal is raised at its end."""
        stop = Event()

        def repeat(call: Callable[[httpx.Client, Event], None]) -> None:
            excused = [httpx.TransportError] if may_die else []
            with server.connect() as client, suppress(*excused):
                while not stop.is_set():
                    try:
                        call(client, stop)
                    except httpx.HTTPStatusError as error:
                        if not may_be_busy or error.response.status_code != 503:
                            raise
                        self.answered["refusals"] += 1
                        stop.wait(0.05)

        with ThreadPoolExecutor(4) as pool:
            work = self._enrol, self._enrol, self._search, self._delete
            callers = [pool.submit(repeat, call) for call in work]
            try:
                yield
            finally:
                stop.set()
        for caller in callers:
            caller.result()

    def faults(self, server: Server) -> list[str]:
        """Every way in which an idle server's gallery differs from what it acknowledged."""
        stored = defaultdict(list)
        for sighting in calls.listed(server.client):
            stored[int(sighting["track"])].append(sighting["id"])
        total = sum(map(len, stored.values()))
        faults = [
            f"{gauge} is {value:.0f}, but {total} sightings are listed"
            for gauge in ("resight_sightings", "resight_indexed_sightings")
            if (value := server.gauge(gauge)) != total
        ]
        tracks = calls.listed(server.client, "tracks")
        if sorted(one["sightings"] for one in tracks) != sorted(map(len, stored.values())):
            faults.append("the tracks are not the batches")
        for batch in self._batches:
            unsure = batch.present is None
            if fault := _fault(server.client, batch, stored.pop(batch.number, [])):
                faults.append(f"batch {batch.number} {fault}")
            if unsure and batch.present:
                self._deletable.append(batch)
        return faults + [f"batch {number} was never sent" for number in stored]

    def _enrol(self, client: httpx.Client, _: Event) -> None:
        files = self._random.sample(self._files, self._random.randint(2, _LARGEST_BATCH))
        batch = Batch(next(self._numbers), files)
        self._batches.append(batch)
        camera = f"camera-{batch.number % _CAMERAS}"
        batch.ids = calls.enrol(client, camera, files, track=batch.number, captured_at=batch.number)
        batch.present = True
        self.answered["enrolments"] += 1
        if batch.number % 2:
            self._deletable.append(batch)
        else:
            self._kept.append(batch)
        if len(self._kept) > self._most_kept:
            self._deletable.append(self._kept.popleft())

    def _search(self, client: httpx.Client, _: Event) -> None:
        grouping = self._random.choice(["sighting", "track"])
        calls.search(client, [self._random.choice(self._files)], group_by=grouping)
        self.answered["searches"] += 1

    def _delete(self, client: httpx.Client, stop: Event) -> None:
        try:
            batch = self._deletable.popleft()
        except IndexError:
            stop.wait(0.01)
            return
        batch.present = None
        track = f"camera=camera-{batch.number % _CAMERAS}&track={batch.number}"
        client.delete(f"/v1/sightings?{track}").raise_for_status()
        batch.present = False
        self.answered["deletions"] += 1


def _fault(client: httpx.Client, batch: Batch, ids: list[int]) -> str | None:
    if batch.present is None:
        batch.present, batch.ids = bool(ids), batch.ids or ids
    if not batch.present:
        return "is back after its deletion" if ids else None
    if ids != batch.ids or len(ids) != len(batch.files):
        return f"has the ids {ids} for {len(batch.files)} files, and was given {batch.ids}"
    if not batch.searched:
        batch.searched = True
        found = calls.search(client, batch.files[:1], since=batch.number, until=batch.number + 1)
        if sorted(found) != ids:
            return f"has the ids {ids}, but a search finds {found}"
    return None
