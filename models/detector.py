"""Finding people in a frame, with a YOLOX or Ultralytics network in ONNX Runtime."""

import hashlib
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from models.arrays import Floats
from models.crops import Crop
from models.errors import BundleError, DetectorError
from models.features.network import CPU, open_session
from models.hub import cached

Channels = Literal["rgb", "bgr"]

DEFAULT = "hf:opencv/object_detection_yolox/object_detection_yolox_2022nov.onnx"
DEFAULT_SHA256 = "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063"
CONFIDENT = 0.5

_MAX_BYTES = 500_000_000
_USUAL_SIDE, _PADDING, _STRIDES = 640, 114, (8, 16, 32)
_SAME_PERSON = 0.55  # The IoU above which the less confident of two boxes is dropped.


class Found(NamedTuple):
    """The people in a frame, most confident first.

    Attributes:
        boxes: (n, 4) x1, y1, x2, y2 in the frame's pixels. They may overhang it.
        scores: (n,) from 0 to 1.
    """

    boxes: Floats
    scores: Floats


def find_detector(source: str | None = None, channels: Channels | None = None) -> "Detector | None":
    """Open a path, a cached `hf:` reference or the default. None means that it is not cached."""
    source = source or DEFAULT
    if not (file := cached(source) if source.startswith("hf:") else Path(source)):
        return None
    detector = Detector(file, channels)
    if source == DEFAULT and detector.sha256 != DEFAULT_SHA256:
        raise DetectorError(f"{file} is not the default detector: its hash differs. Delete it")
    return detector


class Detector:
    """Runs on the calling thread, and on any number of them at once. Class 0 is the person."""

    def __init__(self, file: Path, channels: Channels | None = None) -> None:
        if not file.is_file() or file.stat().st_size > _MAX_BYTES:
            raise DetectorError(f"the detector {file} is not a file of at most 500 MB")
        onnx = file.read_bytes()
        self.sha256 = hashlib.sha256(onnx).hexdigest()
        try:
            self._session = open_session(onnx, CPU)
        except BundleError as error:
            raise DetectorError(f"{file}: {error}") from None
        try:
            (image,) = self._session.get_inputs()
            height, width = (n if isinstance(n, int) else _USUAL_SIDE for n in image.shape[2:])
            self._input, self._size = image.name, (height, width)
            shape = self._run(np.zeros((3, height, width), np.float32)).shape
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise DetectorError(
                f"{file} must take one float32 (1, 3, h, w) image: {error}"
            ) from None
        self._cells = _cells(height, width)
        cells = len(self._cells)
        self._yolox = len(shape) == 2 and shape[0] == cells and shape[1] > 5
        if not self._yolox and not (len(shape) == 2 and shape[1] == cells and shape[0] > 4):
            raise DetectorError(
                f"{file} gives {shape}, not YOLOX's ({cells}, 5 + classes) or Ultralytics' "
                f"(4 + classes, {cells}); export it without NMS"
            )
        # The default is YOLOX, but its publisher feeds it RGB.
        usual: Channels = "bgr" if self._yolox and self.sha256 != DEFAULT_SHA256 else "rgb"
        self.channels = channels or usual

    def __call__(self, frame: Crop, least: float = CONFIDENT) -> Found:
        """Find the people in (h, w, 3) RGB pixels who score at least `least`."""
        image, scale = self._letterbox(frame)
        scores: Floats
        centres: Floats
        sizes: Floats
        if self._yolox:
            rows = self._run(image)
            scores = rows[:, 4] * rows[:, 5]
            kept = scores >= least
            rows, cells = rows[kept], self._cells[kept]
            centres = (rows[:, :2] + cells[:, :2]) * cells[:, 2:]
            sizes = np.exp(rows[:, 2:4]) * cells[:, 2:]
        else:
            rows = self._run(image / 255).T
            scores = rows[:, 4]
            kept = scores >= least
            centres, sizes = rows[kept, :2], rows[kept, 2:4]
        starts, sizes, scores = (centres - sizes / 2) / scale, sizes / scale, scores[kept]
        best = list(
            cv2.dnn.NMSBoxes(np.hstack([starts, sizes]).tolist(), scores.tolist(), 0, _SAME_PERSON)
        )
        return Found(np.hstack([starts, starts + sizes])[best], scores[best])

    def _letterbox(self, frame: Crop) -> tuple[Floats, float]:
        """Return the (3, h, w) input, with the frame at its top left, and the frame's scale."""
        scale = min(self._size[0] / frame.shape[0], self._size[1] / frame.shape[1])
        height, width = (max(round(side * scale), 1) for side in frame.shape[:2])
        small = cv2.resize(frame, (width, height)).transpose(2, 0, 1)
        image = np.full((3, *self._size), _PADDING, np.float32)
        image[:, :height, :width] = small[::-1] if self.channels == "bgr" else small
        return image, scale

    def _run(self, image: Floats) -> Floats:
        return np.asarray(self._session.run(None, {self._input: image[None]})[0][0])


def _cells(height: int, width: int) -> Floats:
    """Return (n, 3) column, row and stride, in the order of the network's outputs."""
    return np.array(
        [(x, y, step) for step in _STRIDES for y, x in np.ndindex(height // step, width // step)],
        np.float32,
    )
