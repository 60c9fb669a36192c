"""The demo's site: drawn people who walk past four cameras, and pictures to search with."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from rich.progress import Progress

from app.api.routes.console import Sample
from app.gallery.enrolment import Entry
from app.gallery.pictures import Picture
from models.crops import Crop
from offline.corpus import Corpus
from offline.datasets import load_dataset
from offline.datasets.drawn import HEIGHT, WIDTH, draw_person
from offline.foundation import load_foundation
from offline.training import train_bundle

CAMERAS = ("entrance", "lobby", "corridor", "yard")

_PEOPLE = 24
_TRAINING_PEOPLE = range(100, 212)  # Enough to vouch for a gallery of this size.
_SHOTS = 3
_UNSEEN_SHOT = 99
_STRANGER = 1000
_NAMED = 5
_FEATHER = 9  # No drawn person comes this near to the side of their crop.


class Walk(NamedTuple):
    """One pass of one person through one camera."""

    time: datetime
    person: int
    camera: int


def learn(folder: Path, progress: Progress) -> Path:
    """Train a bundle on other people at the same cameras, so that searches get verdicts."""
    drawings, bundle = folder / "drawn people", folder / "bundle"
    for person in _TRAINING_PEOPLE:
        for camera in np.random.default_rng(person).permutation(len(CAMERAS))[:2].tolist():
            place = drawings / str(person) / CAMERAS[camera]
            place.mkdir(parents=True)
            Image.fromarray(draw_person(person, camera)).save(place / "0.png")
    dataset = load_dataset(drawings)
    corpus = Corpus(dataset, dataset.training, progress)
    train_bundle(corpus, dataset.training, load_foundation(None)).save(bundle)
    return bundle


def tracks(now: datetime) -> Iterator[tuple[str, list[Entry]]]:
    """Each track's camera and entries, in order of time.

    The first few people are named, except in their last track, which is left to be found.
    """
    walks = sorted(_walks(now))
    last = {walk.person: walk for walk in walks}
    shots: defaultdict[tuple[int, int], int] = defaultdict(int)
    for number, walk in enumerate(walks, start=1):
        time, person, camera = walk
        name = f"visitor-{person + 1}" if person < _NAMED and walk != last[person] else None
        entries = []
        for second in range(_SHOTS):
            crop = draw_person(person, camera, shots[person, camera])
            shots[person, camera] += 1
            picture = Picture.of(crop, Image.fromarray(crop), b"")
            entries.append(Entry(picture, time + timedelta(seconds=second), name, str(number)))
        yield CAMERAS[camera], entries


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


def _walks(now: datetime) -> Iterator[Walk]:
    for person in range(_PEOPLE):
        rng = np.random.default_rng(person)
        route = rng.permutation(len(CAMERAS)).tolist()
        route = [*route, route[0]] if person < _NAMED else route[: rng.integers(2, 4)]
        time = now - timedelta(hours=rng.uniform(0, 5))
        for camera in route:
            time -= timedelta(minutes=rng.uniform(3, 40))
            yield Walk(time.replace(microsecond=0), person, camera)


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
