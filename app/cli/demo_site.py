"""The demo's site: drawn people who walk past four cameras, and pictures to search with."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from PIL import Image

from app.api.routes.console import Sample
from app.gallery.enrolment import Entry
from app.gallery.pictures import Picture
from models.crops import Crop
from offline.datasets.drawn import HEIGHT, WIDTH, draw_person

CAMERAS = ("entrance", "lobby", "corridor", "yard")

_WALKS = (20, 45, 70)  # The usual seconds from each camera to the next.
_PEOPLE = 48
_SHOTS, _IN_VIEW = 2, timedelta(seconds=4)
_UNSEEN_SHOT = 99
_STRANGER = 1000
_NAMED, _PICTURED = 5, 7
_FEATHER = 9  # No drawn person comes this near to the side of their crop.


class Pass(NamedTuple):
    """One pass of one person through one camera."""

    time: datetime
    person: int
    camera: int


def sightings(now: datetime) -> list[tuple[str, list[Entry]]]:
    """Batches of one camera's entries, a quarter of an hour at a time.

    The first few people are named, except in their last track, which is left to be found.
    """
    passes, entries = sorted(_passes(now)), defaultdict[tuple[int, str], list[Entry]](list)
    last, began = {one.person: one for one in passes}, passes[0].time - timedelta(minutes=1)
    for number, one in enumerate(passes, start=1):
        name = (
            f"visitor-{one.person + 1}" if one.person < _NAMED and one != last[one.person] else None
        )
        camera = CAMERAS[one.camera]
        batch = entries[(one.time - began) // timedelta(minutes=15), camera]
        for shot in range(_SHOTS):
            crop, time = draw_person(one.person, one.camera, shot), one.time + shot * _IN_VIEW
            picture = Picture.of(crop, Image.fromarray(crop), b"")
            filmed = f"{camera}.mp4", (time - began).total_seconds()
            batch.append(Entry(picture, time, name, str(number), None, *filmed))
    return [(camera, batch) for (_, camera), batch in entries.items()]


def samples() -> list[Sample]:
    """Crops of someone named, someone unnamed and someone absent, and a frame of several people."""
    pictures = {
        "A visitor": draw_person(1, 0, _UNSEEN_SHOT),
        "Someone unnamed": draw_person(_NAMED + 1, 0, _UNSEEN_SHOT),
        "A stranger": draw_person(_STRANGER, 0, _UNSEEN_SHOT),
        "A whole frame": _frame([draw_person(one, 0, _UNSEEN_SHOT) for one in (2, _NAMED, 0)]),
    }
    return [
        Sample(title=title, camera=CAMERAS[0], png=_encoded(one)) for title, one in pictures.items()
    ]


def _passes(now: datetime) -> Iterator[Pass]:
    """Most come in at the entrance, some from the yard. A few turn off early, or linger."""
    for person in range(_PEOPLE):
        rng, usual = np.random.default_rng(person), person <= _PICTURED
        route = [*range(len(CAMERAS))][:: 1 if usual or rng.random() < 0.7 else -1]
        route = route if usual else route[: rng.choice([2, 3, 4], p=[0.15, 0.25, 0.6])]
        time = now - timedelta(minutes=round(rng.triangular(15, 90, 240), 2))
        for before, camera in zip([None, *route], route, strict=False):
            if before is not None:
                lingering = rng.uniform(60, 200) * (rng.random() < 0.08)
                walk = _WALKS[min(before, camera)] * rng.lognormal(0, 0.12)
                time += _IN_VIEW + timedelta(seconds=walk + lingering)
            if camera or person >= _PICTURED:  # A sample stands for their pass at the entrance.
                yield Pass(time.replace(microsecond=0), person, camera)


def _frame(crops: list[Crop]) -> Crop:
    """Stand the people side by side, each fading into a backdrop of their wall and floor."""
    margins = np.hstack([crop[:, side] for crop in crops for side in (np.s_[:4], np.s_[-4:])])
    pitch = WIDTH + 40
    frame = np.median(margins, axis=1, keepdims=True).repeat(pitch * len(crops), axis=1)
    columns = np.arange(WIDTH)
    opacity = np.minimum(np.minimum(columns, columns[::-1]) / _FEATHER, 1)[:, None]
    for place, crop in enumerate(crops):
        area = frame[:, place * pitch + (pitch - WIDTH) // 2 :][:, :WIDTH]
        area += opacity * (crop - area)
    above = frame[:2].mean(axis=0, keepdims=True).repeat(HEIGHT // 6, axis=0)
    below = frame[-1:, :1].repeat(HEIGHT // 8, axis=0).repeat(frame.shape[1], axis=1)
    return np.asarray(np.vstack([above, frame, below]), np.uint8)


def _encoded(picture: Crop) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
