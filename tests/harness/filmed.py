"""Drawn people who walk across a backdrop, as a recording and its tracks."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import av
import numpy as np

from models.crops import Box, Crop
from offline.datasets.drawn import HEIGHT, WIDTH, draw_person

FPS = 25


def film(
    people: Sequence[int], camera: int, size: tuple[int, int], crossing: int
) -> Iterator[tuple[Crop, dict[int, Box]]]:
    """Yield each frame, with the boxes of its tracks, which are numbered from 1.

    Args:
        size: Width and height. As many people cross at once as fit one above another.
        crossing: The frames that one person takes to cross.
    """
    width, height = size
    lanes, tracks = height // HEIGHT, count(1)
    backdrop = np.random.default_rng(camera).integers(120, 150, (height, width, 1), np.uint8)
    for first in range(0, len(people), lanes):
        walkers = {next(tracks): draw_person(each, camera) for each in people[first:][:lanes]}
        for x in np.linspace(0, width - WIDTH, crossing, dtype=int).tolist():
            frame, boxes = backdrop.repeat(3, axis=2), {}
            for lane, (track, crop) in enumerate(walkers.items()):
                box = boxes[track] = Box(x, lane * HEIGHT, x + WIDTH, (lane + 1) * HEIGHT)
                frame[box.y1 : box.y2, box.x1 : box.x2] = crop
            yield frame, boxes


def write_recording(
    video: Path,
    people: Sequence[int],
    camera: int = 0,
    size: tuple[int, int] = (160, 256),
    crossing: int = 16,
) -> Path:
    """Write H.264 video, and return the MOTChallenge file that is written beside it."""
    tracks = video.with_suffix(".txt")
    with av.open(str(video), "w") as container, tracks.open("w", encoding="utf-8") as rows:
        stream = container.add_stream("h264", FPS, {"preset": "veryfast"})
        stream.width, stream.height = size
        for number, (frame, boxes) in enumerate(film(people, camera, size, crossing), 1):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            for track, (x, y, *_) in boxes.items():
                print(number, track, x + 1, y + 1, WIDTH, HEIGHT, "1,-1,-1,-1", sep=",", file=rows)
        container.mux(stream.encode())
    return tracks
