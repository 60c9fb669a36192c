"""Following cameras: each track is enrolled at once, and again as better views of it come."""

import logging
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta
from itertools import count
from operator import attrgetter

from app.clients.client import Client
from app.clients.enrolment import BATCH_IMAGES, send
from app.clients.errors import UnavailableError, printable
from app.clients.uploads import Skipped, Upload, Warned
from app.clients.video.appearance import Embed, starter_network
from app.clients.video.association import Tracker
from app.clients.video.motion import Motion
from app.clients.video.selection import Selector, Shot
from app.clients.video.streams import Stream
from app.clients.video.tracking import INTERVAL, LEAST_SCORE
from models.crops import encode
from models.detector import Detector

_log = logging.getLogger(__name__)

MOST_WAITING = 1000
_RETRY_SECONDS, _CHECK_SECONDS = 2, 1
_PACE_FRAMES = 20  # The frames over which a camera's pace is averaged.
_FIRST_WAIT, _LATER_WAIT = 0.3, 2  # Seconds before a track's first crop, and between later ones.
_BETTER = 1.2
_REPORT_SECONDS = 60  # How often Resight hears that a track which sends no more crops goes on.


class LiveTrack(Selector):
    """Gives up at most `shots` crops: one early, clearly better ones, and half at its end."""

    def __init__(self, shots: int, began: float) -> None:
        super().__init__(shots)
        self._due = began + _FIRST_WAIT
        self._sent: list[Shot] = []

    def early(self, now: float) -> list[Shot]:
        if now < self._due or len(self._sent) >= max(self._shots // 2, 1):
            return []
        bar = _BETTER * max((shot.score for shot in self._sent), default=-1)
        best = [shot for shot in self._unsent()[:1] if shot.score > bar]
        if best:
            self._due, self._sent = now + _LATER_WAIT, self._sent + best
        return best

    def rest(self) -> list[Shot]:
        """The crops that are furthest in time from all the others."""
        early = len(self._sent)
        while len(self._sent) < self._shots and (unsent := self._unsent()):
            self._sent.append(max(unsent, key=self._apart))
        return self._sent[early:]

    def _apart(self, shot: Shot) -> float:
        return min((abs(shot.seconds - each.seconds) for each in self._sent), default=0)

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


class Pace:
    """Says when a camera's frames take far longer to look at than they should, and when no more."""

    def __init__(self, camera: str) -> None:
        self._camera, self._seconds, self._behind = camera, 0.0, False

    def took(self, seconds: float) -> None:
        self._seconds += (seconds - self._seconds) / _PACE_FRAMES
        if not self._behind and self._seconds > 2 * INTERVAL:
            self._behind = True
            _log.warning(
                "%s: cannot keep up, and looks at only about two frames a second or fewer, so "
                "people may be missed; follow fewer cameras here, or use a smaller --detector",
                self._camera,
            )
        elif self._behind and self._seconds < INTERVAL:
            self._behind = False
            _log.info("%s: keeping up again", self._camera)


def follow(
    streams: Callable[[], Sequence[Stream]],
    detector: Detector,
    client: Client,
    shots: int,
    stop: threading.Event,
) -> None:
    """Enrol what the streams show until `stop` is set. A fault in any thread ends them all.

    Args:
        streams: Gives those that are wanted now. It is asked again every second.
    """
    outbox = Outbox(client)
    running: dict[Stream, threading.Event] = {}
    watchers: set[Future[None]] = set()
    with ThreadPoolExecutor(sys.maxsize) as pool:  # It starts threads only as they are needed.
        network = pool.submit(_network, client, stop)
        jobs = {pool.submit(outbox.run)}
        try:
            while not stop.is_set():
                wanted = streams()
                for stream in running.keys() - wanted:
                    running.pop(stream).set()
                for stream in (each for each in wanted if each not in running):
                    gone = running[stream] = threading.Event()
                    jobs.add(pool.submit(stream.run, gone))
                    watchers.add(
                        pool.submit(_watch, stream, detector, network, outbox, shots, gone)
                    )
                stop.wait(_CHECK_SECONDS)
                for job in [each for each in jobs | watchers if each.done()]:
                    job.result()
                    jobs, watchers = jobs - {job}, watchers - {job}
        finally:
            for event in (stop, *running.values()):
                event.set()
            wait(watchers)
            outbox.close()
    for job in jobs | watchers:
        job.result()


def _network(client: Client, stop: threading.Event) -> Embed | None:
    """The starter's network, once the server has said that its own bundle is for research too."""
    while not stop.is_set():
        try:
            return starter_network() if client.research_only() else None
        except UnavailableError:
            stop.wait(_RETRY_SECONDS)
    return None


def _watch(
    stream: Stream,
    detector: Detector,
    network: Future[Embed | None],
    outbox: Outbox,
    shots: int,
    stop: threading.Event,
) -> None:
    tracker, motion, pace, numbers = Tracker(), Motion(), Pace(stream.camera), count(1)
    tracks: dict[str, Reporter] = {}
    run = uuid.uuid4().hex[:12]  # Tracks are numbered anew at each start.
    due = 0.0
    while not stop.wait(due - time.monotonic()):
        if frame := stream.take(timeout=_FIRST_WAIT):
            began, ignored, found = time.monotonic(), stream.regions, None
            due, frame = began + INTERVAL, frame._replace(number=next(numbers))
            if change := motion.change(frame.pixels(), ignored):
                found = motion.merge(change, detector(frame.pixels(), LEAST_SCORE, change.regions))
            tracker.embed = network.result() if network.done() else None
            _, views, ended, spans = tracker.update(frame, found, ignored)
            for number, span in spans.items():
                if number not in tracks:
                    track = LiveTrack(shots, span[0])
                    tracks[number] = Reporter(outbox, stream.camera, f"{number}@{run}", track)
                tracks[number].track.lasts(*span)
            for view in views:
                tracks[view.track].track.see(frame, view)
            pace.took(time.monotonic() - began)
        else:
            ended = tracker.end(time.monotonic())
        for number in ended:
            tracks.pop(number).finish()
        for each in tracks.values():
            each.report(time.monotonic())
    for each in tracks.values():
        each.finish()
    _log.info("%s: looked at %d of %d frames", stream.camera, next(numbers) - 1, stream.received)
