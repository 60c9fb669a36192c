"""Finding the people in a frame, so that one can be picked. The frame is never stored."""

import threading
from functools import partial
from importlib.util import find_spec
from typing import Annotated

import numpy as np
from fastapi import File, Request, UploadFile
from pydantic import BaseModel, Field

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Strict
from app.errors import ConflictError
from app.settings import Settings
from models.crops import Box, upright
from models.detector import Detector, find_detector
from models.errors import ResightError
from models.parallel import background, parallel_map

router = guarded_router("/v1/detector", "detector")

_MOST_PEOPLE = 100


class Finder:
    """Opens the server's detector when it is first wanted. It never downloads one."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._opening = settings, threading.Lock()
        self._detector: Detector | None = None

    def detector(self) -> Detector:
        """The detector, or else an error that says what is lacking."""
        if not find_spec("onnx"):
            raise ConflictError('finding people needs the "video" extra on the server')
        with self._opening:
            source, channels = self._settings.detector, self._settings.detector_channels
            try:
                self._detector = self._detector or find_detector(source, channels)
            except ResightError as error:
                raise ConflictError(str(error)) from None
        if self._detector is None:
            raise ConflictError("the server has no detector; name a file in RESIGHT_DETECTOR")
        return self._detector


class DetectorState(BaseModel):
    """Whether the server can find people."""

    obstacle: str | None = Field(description="Why it cannot, or null.")


class Frame(Strict):
    """One whole picture."""

    image: UploadFile


class Detection(BaseModel):
    """Someone in the frame."""

    box: tuple[int, int, int, int] = Field(description="x1, y1, x2, y2 in pixels, once upright.")
    score: float


class Detections(BaseModel):
    """From left to right."""

    people: list[Detection]


@router.get("", dependencies=needs(None))
def get_detector(request: Request, _: CurrentCall) -> DetectorState:
    """Say whether the server has a detector."""
    try:
        request.app.state.finder.detector()
    except ConflictError as error:
        return DetectorState(obstacle=str(error))
    return DetectorState(obstacle=None)


@router.post("", dependencies=needs(None))
def detect_people(frame: Annotated[Frame, File()], request: Request, _: CurrentCall) -> Detections:
    """Give a box for each person in a frame, to search or enrol with."""
    detector = request.app.state.finder.detector()
    with background("detect"):  # Its few threads also bound the frames that are decoded at once.
        return parallel_map(partial(_detect, detector), [frame.image.file.read()])[0]


def _detect(detector: Detector, file: bytes) -> Detections:
    image = upright(file).convert("RGB")
    boxes, scores = detector(np.asarray(image))
    inside = map(Box._make, boxes.round().astype(int).tolist())
    people = [
        Detection(box=box, score=score)
        for box, score in zip(inside, scores[:_MOST_PEOPLE].tolist(), strict=False)
        if box.x1 < box.x2 and box.y1 < box.y2
    ]
    return Detections(people=sorted(people, key=lambda one: one.box))
