"""A recording's tracks: motion says where to look, and the detector's boxes are linked."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from app.clients.errors import SourceError
from app.clients.video.appearance import Embed
from app.clients.video.association import Tracker
from app.clients.video.frames import Frame, Frames
from app.clients.video.motion import Change, Motion
from app.clients.video.regions import Regions
from app.clients.video.selection import Step
from models.detector import Detector, Found

LEAST_SCORE = 0.25
INTERVAL = 0.235  # Seconds between the frames that are looked at: about four a second.

# Regions depend on the boxes found so far, so this must not depend on the machine.
_FRAMES_AHEAD = 6


def track_recording(
    detector: Detector, frames: Frames, regions: Regions = Regions(), embed: Embed | None = None
) -> Iterator[Step]:
    """Find and link the people outside `regions`, detecting a few frames ahead on every core."""
    tracker, motion = Tracker(embed), Motion()
    ahead: deque[tuple[Frame, tuple[Change, Future[Found]] | None]] = deque()

    def step() -> Step:
        frame, search = ahead.popleft()
        found = motion.merge(search[0], search[1].result()) if search else None
        return tracker.update(frame, found, regions)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for frame in _sample(frames):
            if len(ahead) == _FRAMES_AHEAD:
                yield step()
            pixels, search = frame.pixels(), None
            if change := motion.change(pixels, regions):
                search = change, pool.submit(detector, pixels, LEAST_SCORE, change.regions)
            ahead.append((frame, search))
        while ahead:
            last = step()
            yield last if ahead else last._replace(ended=[*last.ended, *tracker.end()])


def _sample(frames: Frames) -> Iterator[Frame]:
    due = 0.0
    for frame in frames:
        if frame.seconds >= due:
            due = frame.seconds + INTERVAL
            try:
                frame.pixels()
            except SourceError as error:
                frames.remarks.add(str(error))
            else:
                yield frame
