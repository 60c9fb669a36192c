"""Following cameras: each track is enrolled at once, and again as better views of it come."""

import logging
import threading
import time
import uuid
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta
from itertools import count
from operator import attrgetter

from app.clients.client import Client
from app.clients.enrolment import BATCH_IMAGES, send
from app.clients.errors import UnavailableError, printable
from app.clients.uploads import Skipped, Upload, Warned
from app.clients.video.appearance import Motion
from app.clients.video.selection import Selector, Shot
from app.clients.video.streams import Stream
from app.clients.video.tracking import INTERVAL, LEAST_SCORE, Tracker
from models.crops import encode
from models.detector import Detector

_log = logging.getLogger(__name__)

MOST_WAITING = 1000
_RETRY_SECONDS = 2
_FIRST_WAIT, _LATER_WAIT = 0.3, 2  # Seconds before a track's first crop, and between later ones.
_BETTER = 1.2
_REPORT_SECONDS = 60  # How often Resight hears that a track which sends no more crops goes on.


class LiveTrack(Selector):
    """Gives up at most `shots` crops: one early, clearly better ones, and the rest at its end."""

    def __init__(self, shots: int, began: float) -> None:
        super().__init__(shots)
        self._due = began + _FIRST_WAIT
        self._sent: list[Shot] = []

    def early(self, now: float) -> list[Shot]:
        if now < self._due or len(self._sent) >= max(self._shots - 1, 1):
            return []
        bar = _BETTER * max((shot.score for shot in self._sent), default=-1)
        best = [shot for shot in self._unsent()[:1] if shot.score > bar]
        if best:
            self._due, self._sent = now + _LATER_WAIT, self._sent + best
        return best

    def rest(self) -> list[Shot]:
        return self._unsent()[: self._shots - len(self._sent)]

    def _unsent(self) -> list[Shot]:
        sent = {shot.frame for shot in self._sent}
        shots = [shot for shot in self.choose() if shot.frame not in sent]
        return sorted(shots, key=attrgetter("score"), reverse=True)


class Outbox:
    """Crops on their way to Resight. While it is away they wait, and then the oldest give way."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._waiting: deque[Upload] = deque()
        self._changed = threading.Condition()
        self._closed, self._dropped = threading.Event(), 0
        self._fault: str | None = None

    def put(self, upload: Upload) -> None:
        with self._changed:
            for older in [each for each in self._waiting if each.key == upload.key]:
                self._waiting.remove(older)
            if len(self._waiting) == MOST_WAITING:
                self._waiting.popleft()
                self._dropped += 1
                if self._dropped == 1:
                    _log.warning("%d crops are waiting; dropping the oldest", MOST_WAITING)
            self._waiting.append(upload)
            self._changed.notify()

    def close(self) -> None:
        """Let `run` end, once it has sent what it can."""
        with self._changed:
            self._closed.set()
            self._changed.notify()

    def run(self) -> None:
        while batch := self._take():
            while not self._send(batch):
                if self._closed.is_set():
                    _log.warning("%d crops were not sent", len(batch) + len(self._waiting))
                    return
                self._closed.wait(_RETRY_SECONDS)

    def _take(self) -> list[Upload]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set())
            batch = [each for each in self._waiting if each.camera == self._waiting[0].camera]
            for upload in batch[:BATCH_IMAGES]:
                self._waiting.remove(upload)
            return batch[:BATCH_IMAGES]

    def _send(self, batch: list[Upload]) -> bool:
        try:
            outcomes = send(self._client, batch)
        except UnavailableError as error:
            if str(error) != self._fault:
                _log.warning("%s; keeping crops until it answers", error)
            self._fault = str(error)
            return False
        if self._fault or self._dropped:
            _log.info("Resight is taking crops again; %d were dropped", self._dropped)
            self._fault, self._dropped = None, 0
        for outcome in outcomes:
            if isinstance(outcome, Skipped | Warned):
                _log.warning("%s", printable(outcome.message))
        return True


class Reporter:
    """Sends one track's crops with its ends. With no crop left, it repeats the last for its end."""

    def __init__(self, outbox: Outbox, camera: str, name: str, track: LiveTrack) -> None:
        self.track = track
        self._outbox, self._camera, self._name = outbox, camera, name
        self._last: tuple[Upload, Shot] | None = None
        self._after = 0.0

    def report(self, now: float) -> None:
        self._put(self.track.early(now), _REPORT_SECONDS)

    def finish(self) -> None:
        self._put(self.track.rest(), 0)

    def _put(self, shots: list[Shot], patience: float) -> None:
        camera, name = self._camera, self._name
        for shot in shots:
            taken = datetime.now(UTC) - timedelta(seconds=time.monotonic() - shot.seconds)
            origin, key = f"{camera}, track {name}", f"{name}/{shot.frame}"
            self._send(Upload(origin, encode(shot.crop), camera, key, None, name, taken), shot)
        if self._last and self.track.around(self._last[1])[1] > self._after + patience:
            self._send(*self._last)

    def _send(self, upload: Upload, shot: Shot) -> None:
        before, self._after = self.track.around(shot)
        self._outbox.put(upload.within(before, self._after))
        self._last = upload, shot


def follow(
    streams: Sequence[Stream], detector: Detector, client: Client, shots: int, stop: threading.Event
) -> None:
    """Enrol what the streams show until `stop` is set. A fault in any thread ends them all."""
    outbox = Outbox(client)
    with ThreadPoolExecutor(2 * len(streams) + 1) as pool:
        watchers = [pool.submit(_watch, each, detector, outbox, shots, stop) for each in streams]
        jobs = [*watchers, pool.submit(outbox.run), *(pool.submit(s.run, stop) for s in streams)]
        try:
            while not stop.is_set() and not wait(jobs, 0.2, FIRST_EXCEPTION).done:
                pass
        finally:
            stop.set()
            wait(watchers)
            outbox.close()
    for job in jobs:
        job.result()


def _watch(
    stream: Stream, detector: Detector, outbox: Outbox, shots: int, stop: threading.Event
) -> None:
    tracker, motion, numbers = Tracker(), Motion(), count(1)
    tracks: dict[str, Reporter] = {}
    run = uuid.uuid4().hex[:12]  # Tracks are numbered anew at each start.
    due = 0.0
    while not stop.wait(due - time.monotonic()):
        if frame := stream.take(timeout=_FIRST_WAIT):
            due = time.monotonic() + INTERVAL
            frame, pixels = frame._replace(number=next(numbers)), frame.pixels()
            found = detector(pixels, LEAST_SCORE) if motion.moved(pixels) else None
            _, views, ended, spans = tracker.update(frame, found)
            for number, span in spans.items():
                if number not in tracks:
                    track = LiveTrack(shots, frame.seconds)
                    tracks[number] = Reporter(outbox, stream.camera, f"{number}@{run}", track)
                tracks[number].track.lasts(*span)
            for view in views:
                tracks[view.track].track.see(frame, view)
        else:
            ended = tracker.end(time.monotonic())
        for number in ended:
            tracks.pop(number).finish()
        for each in tracks.values():
            each.report(time.monotonic())
    for each in tracks.values():
        each.finish()
    _log.info("%s: looked at %d of %d frames", stream.camera, next(numbers) - 1, stream.received)
